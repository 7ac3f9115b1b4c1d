package spec

import (
	"slices"
	"strconv"

	"gorun/internal/rank/program"
	opt "gorun/internal/spec/options"
	"gorun/internal/sys/environ"
	"gorun/omp"
)

// openMP returns nil for ranks whose threads gorun does not place. Unbound ranks may still get a thread count.
func (p *programBuilder) openMP(command *program.Program) (*omp.Preferences, error) {
	switch {
	case p.job.noOpenMP:
	case !p.Unbound:
		preferences, err := parsePreferences(command)
		switch { // a launcher that is named would run the job, and say nothing of its threads
		case p.job.decision.Launcher.Dialect == opt.Neutral:
			return preferences, err
		case err != nil:
			p.Advise("OpenMP's variables are left as they are, since %v", err)
		default:
			preferences.AcceptCrowding()
			return preferences, nil
		}
	case p.UnboundThreads > 0:
		if pbsThreads(*command) > 0 {
			command.Env = environ.WithoutPrefixes(command.Env, environ.NumThreads+"=")
		}
		command.Env = environ.Default(command.Env, environ.NumThreads+"="+strconv.Itoa(p.UnboundThreads))
	}
	return nil, nil
}

func parsePreferences(command *program.Program) (*omp.Preferences, error) {
	limit := pbsThreads(*command)
	if limit > 0 {
		command.Env = environ.WithoutPrefixes(command.Env, environ.NumThreads+"=")
	}
	preferences, err := omp.Parse(command.Env)
	if err == nil {
		preferences.LimitThreads(limit)
	}
	return preferences, err
}

// pbsThreads returns the thread count that PBS has set, or 0. Unless the job asked for ompthreads, that is all
// the CPUs of a chunk, however many ranks share them. So it holds only for ranks that have the CPUs for it.
func pbsThreads(command program.Program) int {
	get := func(name string) string { return environ.Get(command.Env, name) }
	if get("PBS_JOBID") == "" || get("NCPUS") != get(environ.NumThreads) ||
		slices.Contains(command.Keep, environ.NumThreads) {
		return 0
	}
	return threadsOf(command.Env)
}

// threadsOf returns the thread count in an environment, or 0. It holds under --no-omp too, since the
// program will use it.
func threadsOf(env []string) int {
	if preferences, err := omp.Parse(env); err == nil {
		return preferences.Threads()
	}
	return 0
}
