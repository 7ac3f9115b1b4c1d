package omp

import (
	"strings"

	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/internal/sys/environ"
	"gorun/placement/cpuset"
)

// Settings are the OpenMP variables of one rank. The zero value changes nothing.
type Settings struct {
	// Places become OMP_PLACES. If there are none, threads are not bound.
	Places []cpuset.CPUs
	// NumThreads and ProcBind are the values of OMP_NUM_THREADS and OMP_PROC_BIND, or empty to leave the variable
	// alone. They are strings because a user's value can be a list.
	NumThreads, ProcBind string
	// Remove names the variables to unset, since their inherited values would defeat these settings.
	Remove []string
}

func (s Settings) variables() (variables []string) {
	if len(s.Places) > 0 {
		variables = append(variables, environ.Places+"="+strings.Join(lists.Map(s.Places, formatPlace), ","))
	}
	if s.NumThreads != "" {
		variables = append(variables, environ.NumThreads+"="+s.NumThreads)
	}
	if s.ProcBind != "" {
		variables = append(variables, environ.ProcBind+"="+s.ProcBind)
	}
	return variables
}

// Apply returns a copy of env, a list of NAME=VALUE strings, with the settings in force.
func (s Settings) Apply(env []string) []string {
	env = environ.Set(environ.Unset(env, s.Remove...), s.variables()...)
	if len(s.Places) > 0 && !environ.Has(env, environ.InitAtFork) {
		// With an explicit list of places, the fork handler of libomp 14 and 15
		// crashes the child. This keeps the handler from running.
		env = append(env, environ.InitAtFork+"=FALSE")
	}
	return env
}

func formatPlace(place cpuset.CPUs) string { return "{" + phrase.Numbers(place.All()) + "}" }
