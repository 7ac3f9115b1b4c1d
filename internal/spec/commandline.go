package spec

import (
	"errors"
	"strings"

	"github.com/kballard/go-shellquote"

	"gorun/internal/lists"
	"gorun/internal/spec/dialect/srun"
	opt "gorun/internal/spec/options"
	"gorun/internal/spec/srunline"
	"gorun/internal/spec/standin"
)

// CommandLine is a job as it was typed, split up but not yet understood.
type CommandLine struct {
	Mode     Mode
	Launcher standin.Launcher
	opt.Segments
	// Srun is set if srun itself is to run the line. The Segments then have only gorun's own flags.
	Srun srunline.Line
	// forecast says that srun would run the line, which gorun is only to plan. The Segments then lack the unread flags.
	forecast bool
	unread   srunline.Line
	// srun is set inside a Slurm job, and finds the srun that may be given flags that gorun cannot serve.
	srun  func() srunline.Srun
	files opt.Files
	// appFile holds the use of --app, if Scan has replaced it with the programs of its file.
	appFile []opt.Setting
}

// Expand returns each program with all the settings that hold for it, a job file's among them, weakest first.
func (c CommandLine) Expand() (opt.Segments, error) {
	paths, profiles := c.Find(opt.Named("config")), c.Find(opt.Named("profile"))
	switch {
	case len(paths) > 1 || len(profiles) > 1:
		return nil, errors.New("a job takes one --config and one --profile")
	case len(paths) == 0 && len(profiles) > 0:
		return nil, errors.New("--profile needs a job file: add --config FILE")
	case len(paths) == 0:
		return c.Inherit(), nil
	}
	file, err := opt.ReadOnce(c.files, paths[0].Values[0], readJobFile)
	if err != nil {
		return nil, err
	}
	return file.Merge(c.Mode, c.Segments)
}

// String returns the line as it would be typed into a shell.
func (c CommandLine) String() string { return shellquote.Join(c.Words()...) }

// Words returns the line as a command's name and its arguments.
func (c CommandLine) Words() []string {
	words := strings.Fields(string(c.Mode))
	if c.Launcher.IsLink {
		words = nil
	}
	isBefore := func(s opt.Setting) bool { // the launcher has another flag of the same name
		meaning := c.scanner().meanings[s.Name]
		return meaning != "" && Options[meaning] != s.Option
	}
	if c.Launcher.Dialect == srun.Name {
		c.Segments = c.Clone()
		for _, segment := range c.Segments {
			copy(segment.Settings, lists.Map(segment.Settings, spellForSrun))
		}
		means := isBefore
		isBefore = func(s opt.Setting) bool { return means(s) || !srunHas(s) && !c.isGorunsAfterSrun(s.Spelling) }
	}
	if c.Launcher.Name != "" {
		words = append(appendFlags(words, c.Find(isBefore)), c.Launcher.Name)
	}
	for i, segment := range c.Without(isBefore) {
		if i > 0 {
			words = append(words, ":")
		}
		words = appendFlags(words, segment.Settings)
		if i < len(c.unread) {
			words = append(words, c.unread[i:i+1].Words()...)
		}
		if len(segment.Args) > 0 && couldBeMisread(segment.Args[0], len(words) == 1) {
			words = append(words, "--")
		}
		words = append(words, segment.Args...)
	}
	return words
}

func appendFlags(words []string, settings []opt.Setting) []string {
	for _, s := range settings {
		if !s.Typed() {
			s.Spelling = Flag(s.Name)
		}
		if len(s.Values) > s.Arity() {
			s.Spelling, s.Values = s.Spelling+"="+s.Values[0], nil
		}
		words = append(append(words, s.Spelling), s.Values...)
	}
	return words
}

// couldBeMisread reports whether a program's name could be taken for a flag, a launcher or a subcommand.
func couldBeMisread(program string, isFirstWord bool) bool {
	couldBeSubcommand := isFirstWord && !strings.Contains(program, "/")
	return strings.HasPrefix(program, "-") || standin.IsLinkName(program) || couldBeSubcommand
}
