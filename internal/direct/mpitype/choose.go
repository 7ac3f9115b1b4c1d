package mpitype

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"gorun/internal/rank/program"
	"gorun/internal/spec/standin"
	"gorun/internal/sys/environ"
)

// A Request describes a direct launch whose line has no --mpi.
type Request struct {
	Programs []program.Program
	// Ranks is 0 if Slurm is left to count them.
	Ranks int
	// Srun is the path of srun, and Environ the environment that it will get.
	Srun    string
	Environ []string
	// SitesDefaultWins says that the line is srun's own.
	SitesDefaultWins bool
	// Launcher is the dialect of the mpirun or mpiexec that the line names, or "".
	Launcher string
}

// A Choice says how to start srun so that the ranks form one world.
type Choice struct {
	// Type is the value for --mpi, or "" to give none.
	Type string
	// Sure is false if gorun's own start is the safer one.
	Sure bool
	// Why is for -v. Warning is for the user, if the launch is a direct one.
	Why, Warning string
}

// byLauncher has the library that usually comes with the launcher of a dialect.
var byLauncher = map[string]Library{"mpirun": OpenMPI4, "hydra": MPICH, "intel": Intel, "pals": Cray}

// Choose returns the plugin for a launch. It fails only if no plugin of this Slurm can serve the programs, and never
// for a line of srun's own. It starts no process for programs that plainly have no MPI.
func Choose(r Request) (Choice, error) {
	s := surveyOf(r.Programs, false)
	library := s.library()
	uses := "the program uses " + string(library)
	if library == None {
		return Choice{Sure: true, Why: uses}, nil
	}

	// srun sets the variable for its tasks too. Within a step it may be meant for the outer program, and only a line of
	// srun's own must inherit it. "none" is never handed on.
	named := environ.Get(r.Environ, "SLURM_MPI_TYPE")
	isInherited := environ.Has(r.Environ, "SLURM_STEP_ID") && !isNone(named)
	var choice Choice
	var err error
	switch {
	case named != "" && (r.SitesDefaultWins || !isInherited || library == Unknown || library.mayUse(named)):
		choice = s.keep(named, "SLURM_MPI_TYPE", r)
		if !r.SitesDefaultWins { // a line that gorun writes says all that it relies on
			choice.Type = named
		}
	case library == Unknown && r.SitesDefaultWins:
		return Choice{Why: uses}, nil
	case library == Unknown:
		if choice = guess(r); r.Ranks != 1 {
			choice.Warning = fmt.Sprintf("gorun cannot tell the program's MPI library, and has chosen %s; if that "+
				"is wrong, each rank may run as a world of one, so give --mpi", cmp.Or(choice.Type, "no plugin"))
		}
		return choice, nil
	case r.SitesDefaultWins:
		choice = s.forSrunsLine(r)
	default:
		installed, listErr := installedPlugins(r)
		if choice, err = fromList(library, installed, listErr); err != nil && s.doubt != "" {
			choice.Warning, err = err.Error(), nil
		}
	}
	if risk := s.risk(r); risk != "" && library != Unknown {
		choice.Sure, choice.Why = false, choice.Why+", but "+risk
	}
	if s.spawns {
		choice.Warning = cmp.Or(choice.Warning,
			"the program can call MPI_Comm_spawn, which may fail or hang when Slurm starts the ranks")
	}
	choice.Sure = choice.Sure || library == Cray // which gorun's own start cannot serve at all
	return choice, err
}

// risk says why programs might fare worse under the right plugin than under gorun's own start, or is "".
func (s *survey) risk(r Request) string {
	switch {
	case s.spawns:
		return "it can spawn ranks"
	case s.repeats:
		return "its script may start MPI more than once"
	case len(r.Programs) > 1:
		return "Slurm does not number several programs in MPI_APPNUM"
	}
	return s.doubt
}

func (l Library) mayUse(plugin string) bool {
	return slices.ContainsFunc(slices.Concat(plugins[l].serve, plugins[l].mayServe),
		func(name string) bool { return isVersionOf(plugin, name) })
}

// keep leaves srun with the plugin that the user or the site has named in some setting.
func (s *survey) keep(plugin, setting string, r Request) Choice {
	library := s.library()
	choice := Choice{Why: setting + " is " + plugin, Sure: library.mayUse(plugin)}
	if !choice.Sure && library != Unknown && !isNone(plugin) && s.doubt == "" && r.Ranks != 1 {
		choice.Warning = fmt.Sprintf("%s, but the program uses %s, so each rank may fail or run as a world of one; "+
			"add --mpi=%s", choice.Why, library, plugins[library].serve[0])
	}
	return choice
}

// forSrunsLine adds a plugin only where plain srun would give the ranks none, and none can do harm.
func (s *survey) forSrunsLine(r Request) Choice {
	library := s.library()
	if r.Ranks == 1 && library != OpenMPI4 && library != Cray { // those two do not start without a plugin
		return Choice{Sure: true, Why: "a single rank needs no plugin"}
	}
	var installed []string
	var listErr error
	var listing sync.WaitGroup
	listing.Go(func() { installed, listErr = installedPlugins(r) })
	site, err := r.slurm().Setting("MpiDefault")
	listing.Wait()
	if !isNone(site) {
		return s.keep(site, "the site's MpiDefault", r)
	}
	choice, missing := fromList(library, installed, listErr)
	switch err = cmp.Or(err, listErr, missing); {
	case err == nil && !choice.Sure:
		err = errors.New("this Slurm lacks the plugin that it usually needs")
	case err == nil && s.repeats && library != OpenMPI5 && library != OpenMPI4:
		err = errors.New("its script may start MPI more than once, which Slurm's plugin does not allow")
	case err == nil && s.isPartial && library != OpenMPI4 && library != Cray:
		err = errors.New("some tasks may run no MPI program, and the others would wait for them")
	case err == nil && choice.Type == "pmi2" && len(r.Programs) > 1 && environ.Has(r.Environ, "SLURM_JOB_ID") &&
		!environ.Has(r.Environ, "SLURM_HET_SIZE"):
		err = errors.New("that plugin hangs a step of several parts in a job that is not heterogeneous")
	case err == nil:
		return choice
	}
	return Choice{Why: "srun is left to its default", Warning: fmt.Sprintf("each rank may fail or run as a world of "+
		"one: the program uses %s, which needs --mpi=%s, and gorun has not added that because %v",
		library, plugins[library].serve[0], err)}
}

// fromList returns the best of the installed plugins for a library. If they could not be listed, srun is left to say
// whether it has the usual one.
func fromList(library Library, installed []string, listErr error) (Choice, error) {
	known, why := plugins[library], "the program uses "+string(library)
	if listErr != nil {
		return Choice{Type: known.serve[0], Why: fmt.Sprintf("%s, and %v", why, listErr)}, nil
	}
	for i, name := range slices.Concat(known.serve, known.mayServe) {
		if at := slices.IndexFunc(installed, func(plugin string) bool { return isVersionOf(plugin, name) }); at >= 0 {
			return Choice{Type: installed[at], Sure: i < len(known.serve), Why: why}, nil
		}
	}
	return Choice{Why: why}, fmt.Errorf("%s needs Slurm's MPI plugin %s, and `srun --mpi=list` has only %s",
		library, known.serve[0], strings.Join(installed, ", "))
}

// guess goes by the launcher that the line names, or else by the first mpiexec in PATH.
func guess(r Request) Choice {
	library, source := byLauncher[r.Launcher], "the line's launcher"
	if library == "" {
		library, source = byLauncher[string(standin.Find("mpiexec", r.Environ).Dialect)], "the mpiexec in PATH"
	}
	why := "the program's MPI library cannot be told"
	if library == "" {
		return Choice{Why: why}
	}
	installed, err := installedPlugins(r)
	choice, _ := fromList(library, installed, err)
	if err != nil { // a program that may have no MPI must not fail over a plugin
		return Choice{Why: fmt.Sprintf("%s, and %v", why, err)}
	}
	return Choice{Type: choice.Type, Why: fmt.Sprintf("%s, and %s belongs to %s", why, source, library)}
}
