package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/spec/dialect"
	"gorun/internal/spec/dialect/known"
	opt "gorun/internal/spec/options"
	"gorun/internal/sys/environ"
	"gorun/placement"
)

// A Verdict is one answer about the launcher that a line was written for, worded for a trace.
type Verdict struct {
	// Of is what the dialect decides: "wording" or "placement".
	Of, Dialect string
	// Evidence is the setting that decided, and From its source. Both are empty if the line is gorun's own.
	Evidence, From string
}

func (b *builder) verdicts() []Verdict {
	verdict := func(of string, claim dialect.Claim) Verdict {
		v := Verdict{Of: of, Dialect: cmp.Or(string(claim.Dialect), "gorun")}
		if claim.Weight == dialect.LaunchersName {
			v.Evidence, v.From = b.decision.Launcher.Name, strings.TrimSpace("launcher "+b.decision.Launcher.Path)
		} else if claim.Dialect != opt.Neutral {
			v.Evidence, v.From = describe(claim.Evidence), describeSource(claim.Evidence)
		}
		return v
	}
	return []Verdict{verdict("wording", b.decision.Wording), verdict("placement", b.decision.Placement)}
}

// Origin says where a setting that is in force came from.
type Origin struct {
	// Program counts from 1. It is 0 in a job of one program, and for what holds for the whole job.
	Program       int
	Setting, From string
}

// origins lists the settings that the programs were given, and what the environment adds to them.
func (b *builder) origins(line opt.Segments) (origins []Origin) {
	for i, segment := range line {
		for at, s := range segment.Settings {
			addsUp := s.List == opt.Repeated || s.Arity() > 1 || s.About(opt.HostChoice)
			if !addsUp && slices.ContainsFunc(segment.Settings[at+1:], opt.Named(s.Name)) || s.Name == "verbose" {
				continue
			}
			origin := Origin{Setting: describe(s), From: describeSource(s)}
			if len(line) > 1 && !s.ForWholeJob() {
				origin.Program = i + 1
			}
			origins = append(origins, origin)
		}
	}
	for _, name := range []string{environ.NumThreads, environ.Places, environ.ProcBind} {
		setsIt := func(s opt.Setting) bool { return s.Sets(name) }
		if value := b.Getenv(name); value != "" && line.Find(setsIt) == nil {
			origins = append(origins, Origin{Setting: name + "=" + value, From: "variable " + name})
		}
	}
	return append(origins, b.allocationOrigins(line)...)
}

// allocationOrigins lists what the batch job decided without standing for a flag.
func (b *builder) allocationOrigins(line opt.Segments) (origins []Origin) {
	if b.Allocation == nil || !b.allocated(b.spec.Hosts) {
		return nil
	}
	add := func(what string, count int) {
		origins = append(origins, Origin{Setting: what + ": " + strconv.Itoa(count), From: "allocation"})
	}
	if line.Find(opt.About(opt.HostList)) == nil {
		add("hosts", len(b.spec.Hosts))
	}
	app := b.Request.Apps[0]
	if b.programs[0].Ranks == 0 && app.Ranks > 0 && app.Sequence == nil {
		add("ranks", app.Ranks)
	}
	layout, balanced := app.Policy.Layout.(placement.Balanced)
	if balanced && layout.Threads > 0 && threadsOf(b.spec.Programs[0].Env) == 0 {
		add("CPUs per rank", layout.Threads)
	}
	return origins
}

// describe writes a setting as a flag. It leaves out the values of variables, which may be secrets.
func describe(s opt.Setting) string {
	values := s.Values
	if names := s.Exported(); names != nil && !isPublic(names[0]) {
		values = names
	}
	return strings.Join(append([]string{Flag(s.Name)}, values...), " ")
}

// isPublic reports whether a variable configures OpenMP or a launcher, and so holds no secret.
func isPublic(variable string) bool {
	return strings.HasPrefix(variable, "OMP_") || slices.ContainsFunc(known.Dialects, func(d dialect.Dialect) bool {
		return environ.StartsWith(variable, d.Traits().PublicPrefixes...)
	})
}

func describeSource(s opt.Setting) string {
	switch source := s.Source; source.Kind {
	case opt.JobFile:
		return fmt.Sprintf("job file %s:%d", source.Name, source.Line)
	case opt.SiteFile:
		return fmt.Sprintf("site file %s:%d", source.Name, source.Line)
	case opt.ParameterFile:
		return "parameter file " + source.Name
	case opt.Variable:
		return "variable " + source.Name
	case opt.Allocation:
		return "allocation " + source.Name
	case opt.AppFile:
		return fmt.Sprintf("flag %s in %s:%d", s.Spelling, source.Name, source.Line)
	case opt.CommandLine:
	}
	return "flag " + s.Spelling
}
