package spec

import (
	"slices"
	"strings"

	"gorun/internal/spec/dialect/known"
	opt "gorun/internal/spec/options"
)

// decide reads a line's job file, its batch job and the site's defaults, and decides the line's dialect. It returns a
// builder that holds the decision, and the line with no ambiguous flag left in it.
func decide(c CommandLine, environ []string) (b *builder, line opt.Segments, site siteDefaults, err error) {
	if line, err = c.Expand(); err != nil {
		return nil, nil, site, err
	}
	line[0].Settings = slices.Concat(c.appFile, line[0].Settings) // how the flag was spelled is evidence too
	b = newBuilder(c.Mode, environ, c.files)
	b.Index = Options
	if err = b.readAllocation(line); err != nil {
		return nil, nil, site, err
	}
	if site, err = b.readSite(); err != nil {
		return nil, nil, site, err
	}
	b.decision, line, err = known.Dialects.Decide(&b.JobDraft, line, c.Launcher, b.siteClaim(line, site))
	b.LauncherPath, b.Release = b.decision.Launcher.Path, b.decision.Launcher.Release
	switch l := c.Launcher; {
	case err != nil:
	case l.Name != "" && l.Dialect == opt.Neutral && !line.Has("dialect"):
		b.Advise("no %s that gorun knows is installed, so the flags decide whose line this is", l.Name)
	case l.IsWrapper:
		b.Advise("%s is not run, so any flags or variables that it adds are missing", l.Path)
	}
	return b, line, site, err
}

// ForJobFile returns a line's one program in options that keep their meaning as keys of a job file. A key has no
// spelling by which to tell the launchers' meanings of -l, -r and -x apart.
func (c CommandLine) ForJobFile(environ []string) (opt.Segment, error) {
	b, line, _, err := decide(c, environ)
	if err != nil {
		return opt.Segment{}, err
	}
	program, placement := line[0], b.decision.Placement
	byFlags := !placement.IsNamed() && placement.Evidence.Source.Kind != opt.Variable &&
		placement.Evidence.Source.Kind != opt.SiteFile
	if b.decision.Habits.NamedInJobFiles && byFlags {
		named := opt.Setting{Option: Options["dialect"], Values: []string{string(placement.Dialect)}}
		program.Settings = append(program.Settings, named)
	}
	for i, s := range program.Settings {
		if s.Name == "env" { // that key heads a table
			program.Settings[i] = opt.Setting{Option: Options["x"], Values: []string{strings.Join(s.Values, "=")}}
		}
	}
	return program, nil
}
