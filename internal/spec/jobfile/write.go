package jobfile

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/BurntSushi/toml"

	"gorun/internal/lists"
	opt "gorun/internal/spec/options"
)

// Format returns the text of a job file for one program, whose settings must include those of any job file that
// its line named.
func Format(program opt.Segment) ([]byte, error) {
	keys := map[string]any{}
	for _, option := range program.Replaced { // unless a setting follows, these cancel the site's defaults
		if option.Arity() == 0 {
			keys[option.Name] = false
		} else if option.List != opt.NoList {
			keys[option.Name] = []string{}
		}
	}
	words := slices.Clone(program.Args)
	for _, uses := range lists.GroupBy(program.Settings, func(s opt.Setting) string { return s.Name }) {
		for _, s := range uses {
			if len(s.Values) > s.Arity() {
				return nil, fmt.Errorf("a job file has no way to give %s a value", s.Spelling)
			}
			words = append(words, s.Values...)
		}
		keys[uses[0].Name] = valueOf(uses)
	}
	if i := slices.IndexFunc(words, func(word string) bool { return !utf8.ValidString(word) }); i >= 0 {
		return nil, fmt.Errorf("a job file is in UTF-8, and %.60q is not", words[i])
	}
	for _, name := range append([]string{"profile"}, flagsOnly...) {
		delete(keys, name)
	}
	keys["command"] = program.Args
	var text bytes.Buffer
	err := toml.NewEncoder(&text).Encode(keys)
	return text.Bytes(), err
}

// valueOf is the reverse of usesOf.
func valueOf(uses []opt.Setting) any {
	last := uses[len(uses)-1]
	switch {
	case last.Arity() == 0:
		return true
	case last.Arity() > 1:
		return lists.Map(uses, func(s opt.Setting) []string { return s.Values })
	case last.List == opt.Repeated || last.List == opt.CommaList && last.About(opt.HostChoice):
		return lists.Map(uses, func(s opt.Setting) string { return s.Values[0] })
	}
	if number, err := strconv.Atoi(last.Values[0]); err == nil && strconv.Itoa(number) == last.Values[0] {
		return number
	}
	return last.Values[0]
}
