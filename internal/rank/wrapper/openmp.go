package wrapper

import (
	"cmp"
	"path/filepath"
	"slices"

	"gorun/internal/rank/preload"
	"gorun/internal/rank/program"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/executable"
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

// WhyFixed says why gorun's library could not move a program's threads, or returns "". A program that this host does
// not have is taken to load the library.
func WhyFixed(finder *executable.Finder, p program.Program) string {
	c := chainOf(p)
	if p.NoPreload {
		return "--no-preload keeps out the library that moves threads"
	}
	if pinner := c.pinner(); pinner != nil {
		return filepath.Base(pinner.name) + " is asked to pin the threads"
	}
	path, err := finder.Find(c.words[c.application], p.Env, cmp.Or(p.Dir, "."))
	if err != nil || c.isContained(c.application) {
		return ""
	}
	if _, err := preload.Library(); err != nil {
		return err.Error()
	}
	if preload.LinkageOf(finder, path) != preload.Dynamic {
		return path + " is static, setuid or built for another libc, and cannot load " + preload.FileName
	}
	return ""
}
