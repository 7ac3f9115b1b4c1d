package hydra

import (
	"errors"
	"fmt"
	"slices"

	"gorun/internal/spec/dialect"
	opt "gorun/internal/spec/options"
)

// readAsHydra rewrites a line in flags that mean to gorun what the given ones mean to hydra.
func readAsHydra(job *opt.JobDraft, line opt.Segments) (opt.Segments, error) {
	if foreign := line.Find(opt.Spelled("c", "d")); foreign != nil {
		return nil, fmt.Errorf("MPICH's mpiexec has no %s; give each rank several cores with -bind-to core:N",
			foreign[0].Spelling)
	}
	for i := range line {
		if one := line[i : i+1]; one.Find(opt.Spelled("N")) != nil && len(one.Find(opt.Named("np"))) > 1 {
			return nil, errors.New("to MPICH's mpiexec, -N is the same as -n, so give only one; " +
				"-ppn counts the ranks on each host")
		}
	}
	line = line.Without(dialect.IsZeroCount)
	for _, segment := range line {
		for i, s := range segment.Settings {
			if s.Name == "iface" {
				s.Option, s.Values = job.Index["genv"], []string{"MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE", s.Values[0]}
				segment.Settings[i] = s
			}
		}
	}
	keepDirectoriesApart(line)
	for _, names := range [][]string{{"host", "hosts", "hostfile"}, {"npernode"}, {"bind-to"}, {"map-by"}} {
		line = makeGlobal(job, line, opt.Named(names...))
	}
	return line, nil
}

// keepDirectoriesApart takes from the later programs the -wdir that they have inherited from the first.
// Inherited settings come before a program's own, with a copy for each that the first program has.
func keepDirectoriesApart(line opt.Segments) {
	isWdir := opt.Spelled("wdir")
	for range line[:1].Find(isWdir) {
		for i := 1; i < len(line); i++ {
			if inherited := slices.IndexFunc(line[i].Settings, isWdir); inherited >= 0 {
				line[i].Settings = slices.Delete(line[i].Settings, inherited, inherited+1)
			}
		}
	}
}

// makeGlobal has the first of some settings hold for the whole job, wherever it is written. hydra ignores a second one
// in a -configfile. On the command line it refuses one, and there gorun lets each program keep its own.
func makeGlobal(job *opt.JobDraft, line opt.Segments, which func(opt.Setting) bool) opt.Segments {
	settings := line.Find(which)
	if settings == nil {
		return line
	}
	first := settings[0]
	for _, s := range settings {
		switch {
		case s.Option == first.Option && s.Values[0] == first.Values[0]:
		case s.Source.Kind != opt.AppFile:
			return line
		default:
			job.Advise("%s %.80s has no effect, since hydra takes the first for the whole job", s.Spelling, s.Values[0])
		}
	}
	line = line.Without(which)
	if first.Scope == opt.Inherited {
		return line.WithWeaker(first)
	}
	line[0].Settings = append(line[0].Settings, first) // the other programs go on round the first one's hosts
	return line
}

// withoutIdleLimits drops -genvnone and its like where they would do nothing. hydra's proxy hands its own environment
// to the ranks whatever they say, and that is smaller than the launcher's only after a login.
func withoutIdleLimits(job *opt.JobDraft, line opt.Segments) opt.Segments {
	if line.Find(opt.About(opt.HostList)) != nil || job.Allocation != nil && !job.InSlurmJob() {
		return line
	}
	return line.Without(opt.Named("envlist", "envnone", "genvlist", "genvnone"))
}
