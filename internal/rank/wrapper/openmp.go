package wrapper

import (
	"slices"

	"gorun/internal/rank/program"
	"gorun/internal/sys/environ"
	"gorun/omp"
)

// placingVariables say how many threads there are and where they go.
var placingVariables = append([]string{environ.Places, environ.NumThreads, environ.ProcBind}, environ.VendorPlacing...)

// bindingVariables bind threads, and leave their number alone.
var bindingVariables = []string{environ.Places, environ.ProcBind}

// AdaptOpenMP returns a function that fits a rank's OpenMP settings to its program. If a wrapper is
// asked to count and bind the threads itself, only a count that the user has set remains.
func AdaptOpenMP(p program.Program) func(omp.Settings) omp.Settings {
	pinned := chainOf(p).pinner() != nil
	return func(s omp.Settings) omp.Settings {
		if !pinned || s.NumThreads == "" {
			return s
		}
		return omp.Settings{Remove: slices.Concat(s.Remove, bindingVariables)}
	}
}
