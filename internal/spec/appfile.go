package spec

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	opt "gorun/internal/spec/options"
	"gorun/internal/sys/userfile"
)

// spliceAppFile replaces --app FILE with the file's programs. The other flags hold for each of them.
func (sc scanner) spliceAppFile(line opt.Segments) (opt.Segments, error) {
	files := line.Find(opt.Named("app"))
	if len(files) > 1 || len(line) > 1 || len(line[0].Args) > 0 {
		return nil, errors.New("--app and -configfile name all of a job's programs, " +
			"so give one file and no other program")
	}
	path, flags := files[0].Values[0], line.Without(opt.Named("app"))[0].Settings
	programs, err := sc.readAppFile(path)
	if err != nil {
		return nil, err
	}
	inherited := programs[:1].Find(func(s opt.Setting) bool { return s.Scope == opt.Inherited })
	shared := len(flags) + len(inherited) + len(programs.Find(opt.Setting.ForWholeJob))
	if err := opt.CheckSettings(path, shared*len(programs)); err != nil {
		return nil, err
	}
	for i := range programs {
		programs[i].Settings = slices.Concat(flags, programs[i].Settings)
		flags = slices.DeleteFunc(flags, opt.Setting.ForWholeJob)
	}
	return programs, nil
}

// readAppFile reads a program from each line. A line that has only flags goes with the next program.
func (sc scanner) readAppFile(path string) (programs opt.Segments, err error) {
	text, err := userfile.Text(path, opt.MaxFileBytes)
	if err != nil {
		return nil, err
	}
	var pending []opt.Setting
	for i, line := range strings.Split(text, "\n") {
		segments, err := sc.appLine(line)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		for _, segment := range segments {
			for _, s := range segment.Settings {
				s.Source = opt.Source{Kind: opt.AppFile, Name: path, Line: i + 1}
				pending = append(pending, s)
			}
			if len(segment.Args) > 0 {
				programs, pending = append(programs, opt.Segment{Settings: pending, Args: segment.Args}), nil
			}
		}
		if len(programs) > opt.MaxPrograms {
			return nil, fmt.Errorf("%s: %w", path, opt.ErrTooManyPrograms)
		}
	}
	if programs == nil || pending != nil {
		return nil, fmt.Errorf("%s does not end with a program; a line is such as: -np 2 ./solver", path)
	}
	return programs, nil
}

func (sc scanner) appLine(text string) (opt.Segments, error) {
	words, err := shellquote.Split(withoutComment(text))
	if err != nil {
		return nil, err
	}
	line, err := sc.programs(words)
	if err == nil && line.Has("app") {
		err = errors.New("one file of programs cannot name another")
	}
	return line, err
}

// withoutComment cuts a line at the first word that starts with an unquoted #.
func withoutComment(line string) string {
	var quote byte
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && quote != '\'':
			i++
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '"' || c == '\'':
			quote = c
		case c == '#' && (i == 0 || line[i-1] == ' ' || line[i-1] == '\t'):
			return line[:i]
		}
	}
	return line
}
