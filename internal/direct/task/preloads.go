package task

import (
	"slices"
	"strings"

	"gorun/internal/external/stub"
	"gorun/internal/lazy"
	"gorun/internal/lists"
	"gorun/internal/sys/environ"
)

// This file keeps the user's preloaded libraries out of the stub, where a profiler would miss MPI's symbols and an
// OpenMP runtime would narrow the mask. Their variable travels under another name, so that the launcher's own rules
// still decide whether a task gets it.

const preloads = "LD_PRELOAD"

var namesPreloads = lazy.Regexp(`(^|[,=])` + preloads + `([,=]|$)`)

// HidePreloads renames the variable in an assignment, or in a list for --export.
func HidePreloads(text string) string {
	if !strings.Contains(text, preloads) { // every launch passes its whole environment through here
		return text
	}
	return namesPreloads().ReplaceAllString(text, "${1}"+stub.PreloadsVariable+"${2}")
}

// showPreloads undoes that in a task's environment. Libraries that a prolog or a plugin has added come last.
func showPreloads(env []string) []string {
	both := []string{environ.Get(env, stub.PreloadsVariable), environ.Get(env, preloads)}
	if environ.Has(env, stub.PreloadsVariable) {
		env = environ.Set(environ.Unset(env, stub.PreloadsVariable),
			preloads+"="+strings.Join(slices.DeleteFunc(both, func(list string) bool { return list == "" }), ":"))
	}
	return lists.Map(env, func(v string) string { return strings.ReplaceAll(v, stub.PreloadsVariable, preloads) })
}
