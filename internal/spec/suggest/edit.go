package suggest

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/lazy"
	"gorun/internal/spec"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// An edit changes a command line, and reports whether there was anything to change.
type edit func(opt.Segments) bool

func setting(name string, values ...string) opt.Setting {
	return opt.Setting{Option: spec.Options[name], Spelling: opt.Flag(name), Values: values}
}

// replace changes each setting for which rewrite has another.
func replace(rewrite func(opt.Setting) (opt.Setting, bool)) edit {
	return func(line opt.Segments) (changed bool) {
		for _, segment := range line {
			for i, s := range segment.Settings {
				if other, ok := rewrite(s); ok {
					segment.Settings[i], changed = other, true
				}
			}
		}
		return changed
	}
}

func rename(from, to string) edit {
	return replace(func(s opt.Setting) (opt.Setting, bool) { return setting(to, s.Values...), s.Name == from })
}

// respell corrects a misspelt word of a policy.
func respell(unknown *opt.KeywordError) edit {
	word, ok := opt.Nearest(unknown.Word, unknown.Known)
	return replace(func(s opt.Setting) (opt.Setting, bool) {
		isPolicy := s.Dialect != opt.Neutral && s.Name != "rankfile" || s.About(opt.Hardware) || s.Name == "lease"
		if !ok || !isPolicy || len(s.Values) != 1 {
			return s, false
		}
		typed := s.Values[0]
		s.Values = []string{regexp.MustCompile(`\w+`).ReplaceAllStringFunc(typed, func(w string) string {
			if strings.EqualFold(w, unknown.Word) {
				return word
			}
			return w
		})}
		return s, s.Values[0] != typed
	})
}

// allowOverload lets bound ranks share CPUs.
var allowOverload = replace(func(s opt.Setting) (opt.Setting, bool) {
	return setting("bind-to", strings.Join(s.Values, "")+":overload-allowed"), s.Name == "bind-to"
})

func add(name string, values ...string) edit {
	return func(line opt.Segments) bool {
		had := line.Has(name)
		line[0].Settings = append(line[0].Settings, setting(name, values...))
		return !had
	}
}

// fewerRanks asks for as many ranks as there is room for.
func fewerRanks(shortage *placement.ShortageError) edit {
	return func(line opt.Segments) bool {
		if shortage.Room == 0 || int(shortage.App) >= len(line) {
			return false
		}
		settings := &line[shortage.App].Settings
		*settings = slices.DeleteFunc(*settings, opt.Named("np"))
		*settings = slices.Insert(*settings, 0, setting("np", strconv.Itoa(shortage.Room)))
		return true
	}
}

var peCount = lazy.Regexp(`(?i)(\bpe=)(\d+)`)

// widthOf returns the CPUs that a setting asks for each rank, or 0.
func widthOf(s opt.Setting) int {
	var count string
	switch s.Name {
	case "cpus-per-task", "cpus-per-proc", "depth", "c":
		count = s.Values[0]
	case "map-by":
		if match := peCount().FindStringSubmatch(s.Values[0]); match != nil {
			count = match[2]
		}
	}
	width, _ := strconv.Atoi(count) // 0 if there is none
	return width
}

// narrow cuts the CPUs of each rank down to width. On a line that has no count of CPUs, it adds one, which overrides
// the allocation's.
func narrow(width int) edit {
	return func(line opt.Segments) bool {
		if line.Find(func(s opt.Setting) bool { return widthOf(s) > 0 }) == nil {
			return add("cpus-per-task", strconv.Itoa(width))(line)
		}
		return replace(func(s opt.Setting) (opt.Setting, bool) {
			if widthOf(s) <= width {
				return s, false
			}
			value := strconv.Itoa(width)
			if s.Name == "map-by" {
				value = peCount().ReplaceAllString(s.Values[0], "${1}"+value)
			}
			s.Values = []string{value}
			return s, true
		})(line)
	}
}

// bindings pairs the values of --bind-to with those of --cpu-bind that mean the same.
var bindings = [][2]string{
	{"hwthread", "threads"}, {"core", "cores"}, {"package", "sockets"}, {"socket", "sockets"}, {"numa", "ldoms"},
	{"none", "none"},
}

// inMpirunsWords and inSrunsWords mend a line that mixes the two launchers' flags.
var (
	inMpirunsWords = translate("cpu-bind", "bind-to", 1)
	inSrunsWords   = translate("bind-to", "cpu-bind", 0)
)

// translate rewrites a binding, whose value is in a column of bindings, for another option.
func translate(from, to string, column int) edit {
	return replace(func(s opt.Setting) (opt.Setting, bool) {
		for _, pair := range bindings {
			if s.Name == from && strings.EqualFold(s.Values[0], pair[column]) {
				return setting(to, pair[1-column]), true
			}
		}
		return s, false
	})
}

// together makes all of some edits that apply.
func together(edits ...edit) edit {
	return func(line opt.Segments) (changed bool) {
		for _, e := range edits {
			changed = e(line) || changed
		}
		return changed
	}
}
