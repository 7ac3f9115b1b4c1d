package spec

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"gorun/internal/rank/slurmenv"
	"gorun/internal/scheduler"
	"gorun/internal/spec/dialect"
	"gorun/internal/spec/dialect/known"
	"gorun/internal/spec/dialect/srun"
	opt "gorun/internal/spec/options"
	"gorun/internal/spec/srunline"
	"gorun/internal/spec/standin"
	"gorun/internal/sys/exitcode"
)

// Scan splits arguments into flags and programs. It takes no word for a launcher's name.
func Scan(mode Mode, args []string) (CommandLine, error) {
	return CommandLine{Mode: mode}.scan(nil, args)
}

// ScanTyped is Scan for what a user has typed, which may name the launcher that it was written for: in a word before
// the line, or as the link by which gorun was started.
func ScanTyped(mode Mode, link string, args, environ []string) (CommandLine, error) {
	line := CommandLine{Mode: mode}
	if !mode.External() && mode != Autotune && slurmenv.InJob(environ) {
		line.srun = func() srunline.Srun { return srunline.Srun{Path: scheduler.Srun(), Environ: environ} }
	}
	if link != "" {
		line.Launcher = standin.Find(link, environ)
		line.Launcher.IsLink = true
		return line.scanNamed(nil, args, environ)
	}
	own, rest, err := line.scanner().flags(args)
	shapesJob := func(s opt.Setting) bool {
		return s.Dialect != opt.Neutral || s.About(opt.ShapeOfJob) || opt.Named("c", "app")(s)
	}
	afterDashes := len(rest) < len(args) && args[len(args)-len(rest)-1] == "--"
	if err != nil || len(rest) == 0 || !standin.IsName(rest[0], environ) || afterDashes || mode.External() ||
		slices.ContainsFunc(own, shapesJob) {
		return line.scan(nil, args)
	}
	if mode == Autotune {
		return line, fmt.Errorf("`%s` chooses the layout itself, so leave out %s and its counts", mode, rest[0])
	}
	line.Launcher = standin.Find(rest[0], environ)
	if mode == Run && line.Launcher.Path == "" && strings.Contains(rest[0], "/") {
		if _, err := os.Stat(rest[0]); err != nil {
			return line, &exitcode.Error{Status: exitcode.NotFound, Message: "cannot find the launcher: " + err.Error()}
		}
	}
	for i, s := range own { // the launcher may mean something else by a letter
		if own[i].Spelling = Flag(s.Name); len(s.Name) == 1 && len(s.Aliases) > 0 {
			own[i].Spelling = Flag(s.Aliases[0])
		}
	}
	return line.scanNamed(own, rest[1:], environ)
}

// scanNamed is scan for a line that names its launcher.
func (c CommandLine) scanNamed(own []opt.Setting, args, environ []string) (CommandLine, error) {
	if c.Launcher.Dialect == srun.Name {
		return c.scanSrunsLine(own, args, environ)
	}
	return c.scan(own, args)
}

// scan returns the line with its programs filled in. own are the flags that stood before the launcher's name.
func (c CommandLine) scan(own []opt.Setting, args []string) (_ CommandLine, err error) {
	c.files = opt.Files{}
	if c.Segments, err = c.scanner().programs(args); err != nil {
		return c, err
	}
	c.Segments[0].Settings = slices.Concat(own, c.Segments[0].Settings)
	if appFile := c.Find(opt.Named("app")); appFile != nil && !c.Mode.External() {
		c.appFile = appFile
		c.Segments, err = c.scanner().spliceAppFile(c.Segments)
	}
	return c, err
}

// A scanner splits words into flags and programs.
type scanner struct {
	mode Mode
	// speakers are the launchers whose ways of writing a flag count: the one that the line names, or else all.
	speakers dialect.List
	// meanings is the named launcher's Traits.Meanings.
	meanings map[string]string
	srun     func() srunline.Srun
}

func (c CommandLine) scanner() scanner {
	i := known.Dialects.Index(c.Launcher.Dialect)
	if i < 0 {
		return scanner{mode: c.Mode, speakers: known.Dialects, srun: c.srun}
	}
	return scanner{c.Mode, known.Dialects[i : i+1], known.Dialects[i].Traits().Meanings, c.srun}
}

func (sc scanner) programs(args []string) (segments opt.Segments, err error) {
	for len(segments) < opt.MaxPrograms {
		settings, rest, err := sc.flags(args)
		if err != nil {
			return nil, err
		}
		end := slices.Index(rest, ":")
		if end < 0 || sc.mode.External() { // there, a colon is the program's own
			return append(segments, opt.Segment{Settings: settings, Args: rest}), nil
		}
		segments, args = append(segments, opt.Segment{Settings: settings, Args: rest[:end]}), rest[end+1:]
	}
	return nil, opt.ErrTooManyPrograms
}

// flags reads flags up to the program or "--".
func (sc scanner) flags(args []string) (settings []opt.Setting, rest []string, err error) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") && args[0] != "-" {
		if args[0] == "--" {
			return settings, args[1:], nil
		}
		var setting opt.Setting
		if setting, args, err = sc.setting(args); err != nil {
			return nil, nil, err
		}
		settings = append(settings, setting)
	}
	return settings, args, nil
}

// setting reads the first of some arguments, which is a flag, and its values.
func (sc scanner) setting(args []string) (_ opt.Setting, rest []string, err error) {
	setting, err := sc.flag(sc.inFull(args[0], args[1:]))
	if err != nil {
		return setting, nil, err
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
		return setting, nil, fmt.Errorf("%s takes no value", setting.Spelling)
	case missing > len(args):
		return setting, nil, fmt.Errorf("%s needs a value: %[1]s %s", setting.Spelling, setting.Value)
	}
	setting.Values = append(setting.Values, args[:missing]...)
	return setting, args[missing:], nil
}

// flag reads one word: -flag, --flag, --flag=value or a letter joined to its value, as in -n4 and -pdebug.
func (sc scanner) flag(word string) (opt.Setting, error) {
	spelling, value, hasValue := strings.Cut(word, "=")
	name := strings.TrimPrefix(spelling[1:], "-")
	option, err := sc.option(name, spelling)
	if option == nil && err == nil && spelling == "--"+name {
		option = sc.ofPlugin(name)
	}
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
	if joined := word[2:]; opt.IsNumber(joined) || sc.takesJoined(word[1], joined) && !misspelt {
		short, err := sc.option(word[1:2], word[:2])
		if err != nil || short != nil && (short.Arity() == 1 || short.OptionalValue) {
			return opt.Setting{Option: short, Spelling: word[:2], Values: []string{joined}}, err
		}
	}
	if likely {
		return opt.Setting{}, fmt.Errorf("unknown flag %.60s; did you mean %s?", spelling, Flag(best))
	}
	return opt.Setting{}, fmt.Errorf("unknown flag %.60s; --help lists the flags", spelling)
}

// takesJoined reports whether a launcher would take text as the value of the letter that it directly follows.
func (sc scanner) takesJoined(letter byte, text string) bool {
	return slices.ContainsFunc(sc.speakers, func(d dialect.Dialect) bool {
		return d.Traits().Joins != nil && d.Traits().Joins(letter, text)
	})
}

// inFull spells out a letter that stands for another option when a number follows it, in its own word or in the next.
// It returns any other word as it is.
func (sc scanner) inFull(word string, rest []string) string {
	letter, number := word[1:2], strings.TrimPrefix(word[2:], "=")
	if !opt.IsNumber(number) && (len(word) > 2 || len(rest) == 0 || !opt.IsNumber(rest[0])) {
		return word
	}
	for _, d := range sc.speakers {
		if name := d.Traits().Numbered[letter]; name != "" {
			return strings.TrimSuffix(Flag(name)+"="+number, "=")
		}
	}
	return word
}
