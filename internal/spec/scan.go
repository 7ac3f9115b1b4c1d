package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"gorun/internal/spec/dialect"
	"gorun/internal/spec/dialect/known"
	opt "gorun/internal/spec/options"
)

// Scan splits arguments into flags and programs.
func Scan(mode Mode, args []string) (CommandLine, error) {
	segments, err := scanPrograms(mode, args)
	line := CommandLine{Mode: mode, Segments: segments, files: opt.Files{}}
	if appFile := segments.Find(opt.Named("app")); err == nil && appFile != nil && !mode.External() {
		line.appFile = appFile
		line.Segments, err = spliceAppFile(segments)
	}
	return line, err
}

func scanPrograms(mode Mode, args []string) (segments opt.Segments, err error) {
	for len(segments) < opt.MaxPrograms {
		settings, rest, err := scanFlags(args)
		if err != nil {
			return nil, err
		}
		end := slices.Index(rest, ":")
		if end < 0 || mode.External() { // there, a colon is the program's own
			return append(segments, opt.Segment{Settings: settings, Args: rest}), nil
		}
		segments, args = append(segments, opt.Segment{Settings: settings, Args: rest[:end]}), rest[end+1:]
	}
	return nil, opt.ErrTooManyPrograms
}

// scanFlags reads flags up to the program or "--".
func scanFlags(args []string) (settings []opt.Setting, rest []string, err error) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") && args[0] != "-" {
		if args[0] == "--" {
			return settings, args[1:], nil
		}
		setting, err := scanFlag(inFull(args[0], args[1:]))
		if err != nil {
			return nil, nil, err
		}
		args = args[1:]
		if setting.TakesAssignment && setting.Values != nil {
			setting.Values = strings.SplitN(setting.Values[0], "=", 2) // --genv=NAME=VALUE
		}
		wantsPair := setting.TakesAssignment && setting.Values == nil
		if wantsPair && len(args) > 0 && strings.Contains(args[0], "=") {
			setting.Values, args = strings.SplitN(args[0], "=", 2), args[1:] // -genv NAME=VALUE
		}
		missing := setting.Arity() - len(setting.Values)
		switch {
		case missing < 0 && setting.OptionalValue:
			missing = 0
		case missing < 0:
			return nil, nil, fmt.Errorf("%s takes no value", setting.Spelling)
		case missing > len(args):
			return nil, nil, fmt.Errorf("%s needs a value: %[1]s %s", setting.Spelling, setting.Value)
		}
		setting.Values, args = append(setting.Values, args[:missing]...), args[missing:]
		settings = append(settings, setting)
	}
	return settings, args, nil
}

// scanFlag reads one word: -flag, --flag, --flag=value or a letter joined to its value, as in -n4 and -pdebug.
func scanFlag(word string) (opt.Setting, error) {
	spelling, value, hasValue := strings.Cut(word, "=")
	name := strings.TrimPrefix(spelling[1:], "-")
	option, err := findOption(name, spelling)
	switch {
	case err != nil:
		return opt.Setting{}, err
	case option != nil && hasValue:
		return opt.Setting{Option: option, Spelling: spelling, Values: []string{value}}, nil
	case option != nil:
		return opt.Setting{Option: option, Spelling: spelling}, nil
	}
	best, likely := opt.Nearest(name, slices.Collect(maps.Keys(Options)))
	// A misspelt long flag with one dash, such as -hostfle, must not pass for a letter and its value.
	misspelt := likely && len(best) > 4
	if joined := word[2:]; opt.IsNumber(joined) || takesJoined(word[1], joined) && !misspelt {
		short, err := findOption(word[1:2], word[:2])
		if err != nil || short != nil && (short.Arity() == 1 || short.OptionalValue) {
			return opt.Setting{Option: short, Spelling: word[:2], Values: []string{joined}}, err
		}
	}
	if likely {
		return opt.Setting{}, fmt.Errorf("unknown flag %.60s; did you mean %s?", spelling, Flag(best))
	}
	return opt.Setting{}, fmt.Errorf("unknown flag %.60s; --help lists the flags", spelling)
}

// takesJoined reports whether any launcher would take text as the value of the letter that it directly follows.
func takesJoined(letter byte, text string) bool {
	return slices.ContainsFunc(known.Dialects, func(d dialect.Dialect) bool {
		return d.Traits().Joins != nil && d.Traits().Joins(letter, text)
	})
}

// inFull spells out a letter that stands for another option when a number follows it, in its own word or in the next.
// It returns any other word as it is.
func inFull(word string, rest []string) string {
	letter, number := word[1:2], strings.TrimPrefix(word[2:], "=")
	if !opt.IsNumber(number) && (len(word) > 2 || len(rest) == 0 || !opt.IsNumber(rest[0])) {
		return word
	}
	for _, d := range known.Dialects {
		if name := d.Traits().Numbered[letter]; name != "" {
			return strings.TrimSuffix(Flag(name)+"="+number, "=")
		}
	}
	return word
}
