// Package wrapper builds a rank's command line and the variables that keep it in place under wrappers such as
// profilers.
//
// Some wrappers start their child with a wider mask than they were given. libgorun.so undoes that, at any depth of
// scripts. Where it is not loaded, the guard does: a copy of this executable that goes behind the wrapper, restores
// the rank's mask and OpenMP settings, and runs the next command.
package wrapper

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gorun/internal/rank/preload"
	"gorun/internal/rank/program"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/executable"
	"gorun/internal/sys/process"
	"gorun/omp"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// preload/guard.c explains these.
const (
	wrappedVariable  = "GORUN_WRAPPED"
	profiledVariable = "GORUN_PROFILED_CPUS"
	noGuardVariable  = "GORUN_NO_GUARD"
)

// A Target is what building a command line needs to know of a rank.
type Target struct {
	ID        placement.RankID
	LocalRank int
	Host      string
	Mask      cpuset.CPUs
	OpenMP    omp.Settings
	// Users is the user's own environment, without the OpenMP variables that gorun adds.
	Users []string
	// Finder looks for the rank's programs.
	Finder *executable.Finder
}

// A Launch is a command ready to be started with its rank's mask.
type Launch struct {
	Path      string
	Args, Env []string
	// Application is the path of the program behind the wrappers.
	Application string
	// Warning, if set, says what the program lacks without gorun's library.
	Warning string
	// isInterpreted says that a wrapper is to read a file that cannot be run, as in "python -m cProfile app.py".
	isInterpreted bool
}

// Prepare puts p.Wrap before the program, and finds the executables of both. p.Env must already be the rank's own
// environment. The errors start with "cannot run", and wrap those of process.Find.
func Prepare(p program.Program, rank Target) (Launch, error) {
	wrap, err := expand(p.Wrap, rank, p.Env)
	if err != nil {
		return Launch{}, cannotRun(p.Wrap[0], err)
	}
	chain := parseChain(wrap, p.Args)
	launch := Launch{Args: chain.words, Env: environ.Unset(remember(p.Env, rank), noGuardVariable)}
	paths, err := launch.find(rank.Finder, chain, p.Dir)
	if err != nil {
		return Launch{}, err
	}
	library := launch.load(p, rank)
	if p.NoGuard {
		launch.Env = append(launch.Env, noGuardVariable+"=1")
		return launch, nil
	}
	at, guarded := chain.guardPoint(library != "" && preload.LinkageOf(rank.Finder, launch.Path) == preload.Dynamic)
	if len(wrap) > 0 && at < len(wrap) {
		launch.Env = append(launch.Env, fmt.Sprint(wrappedVariable, "=", len(p.Args), " ", paths[len(wrap)]))
	}
	if guarded && !launch.isInterpreted {
		if err := launch.insertGuard(at, library, chain.maySplit()); err != nil {
			return Launch{}, cannotRun(p.Args[0], err)
		}
	}
	return launch, nil
}

// load preloads libgorun.so if the command can load it. It returns the library's path, or else "".
func (l *Launch) load(p program.Program, rank Target) (library string) {
	if p.NoPreload {
		l.Env = preload.Load(l.Env, "")
		return ""
	}
	library, _ = preload.Library() // the warning says why there is none
	l.Warning = preload.Warning(rank.Finder, l.Application, l.Env, len(rank.OpenMP.Places))
	foreign := preload.LinkageOf(rank.Finder, l.Path) == preload.Foreign
	if foreign {
		library = ""
	}
	// A foreign program runs without the library. With places, every thread and child that its main thread starts would
	// be confined to the first place.
	unplaced := foreign && environ.Has(l.Env, environ.OwnPrefix+environ.ProcBind)
	if unplaced {
		l.Env = environ.Unset(l.Env, bindingVariables...)
	}
	aided := library != "" && preload.LinkageOf(rank.Finder, l.Application) != preload.Static
	// KMP_INIT_AT_FORK keeps libomp from crashing on the places in a forked child. It is not needed if the library
	// removes the places there, or if there are none.
	if (aided || unplaced) && !environ.Has(rank.Users, environ.InitAtFork) {
		l.Env = environ.Unset(l.Env, environ.InitAtFork)
	}
	l.Env = preload.Load(l.Env, library)
	return library
}

// find looks for every program of a chain, so that none is found missing once ranks have started. It returns their
// paths by the index of their words. A program that only its wrapper can find keeps its name in place of a path.
func (l *Launch) find(finder *executable.Finder, c chain, dir string) (paths map[int]string, err error) {
	env, paths := l.Env, map[int]string{}
	for _, layer := range append(slices.Clone(c.layers), layer{start: c.application}) {
		name := l.Args[layer.start]
		path, err := finder.Find(name, env, dir)
		switch {
		case err != nil && !c.mayBeElsewhere(layer.start):
			return nil, cannotRun(name, err)
		case strings.Contains(name, "/"):
		case err != nil || c.isContained(layer.start):
			path = name
		case layer.start > 0 && path == dir+"/"+name:
			l.Args[layer.start] = "./" + name // wrappers search PATH only
		}
		l.isInterpreted = l.isInterpreted || errors.Is(err, process.ErrNotExecutable)
		paths[layer.start] = path
		env = slices.Concat(env, layer.assignments)
	}
	l.Path, l.Application = paths[0], paths[c.application]
	return paths, nil
}

func cannotRun(name string, cause error) error {
	return fmt.Errorf("cannot run %q: %w", name, cause)
}
