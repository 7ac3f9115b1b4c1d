// Package external places a rank that another launcher started: it finds out which rank this is,
// contacts the node's other ranks, and works out the part of its mask that is its own.
package external

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/hostlist"
	"gorun/internal/rank/setup"
	"gorun/internal/rank/wrapper"
	"gorun/internal/scheduler"
	"gorun/internal/sys/procfs"
	"gorun/placement"
)

// A Task is a rank as its launcher describes it.
type Task struct {
	// Launcher names the launcher that started the rank, or is empty if there is none.
	Launcher string
	setup.Position
	// Launch is the same for the ranks that were started together on this node, and for no others.
	Launch string
}

// gorun is the Launcher of the ranks that gorun started itself.
const gorun = "gorun"

// A launcher describes what one launcher tells its ranks. rank, size, localRank and localSize are the names of the
// variables that hold those numbers.
type launcher struct {
	name                             string
	rank, size, localRank, localSize string
	// launch names the variables that together identify a launch. If there are none, the launch is identified by its
	// daemon's process, which must then serve only one launch.
	launch []string
	// daemons are prefixes of the names of the processes that fork the launcher's ranks.
	daemons []string
	// started, if set, reports whether the launcher really started this rank, since its variables may be set without
	// that.
	started func(environment) bool
	// count, if set, works out the number of local ranks, for a launcher whose localSize does not hold that number.
	count func(environment) int
	// firstHost, if set, returns what finds the host of rank 0, or nil if this launch's variables do not give it.
	firstHost func(environment) func() (string, error)
}

// launchers are in order from the inside out: an earlier one is usually started by a later one, as mpirun is by srun.
var launchers = []launcher{
	{
		name: gorun, rank: "GORUN_RANK", size: "GORUN_SIZE",
		localRank: "GORUN_LOCAL_RANK", localSize: "GORUN_LOCAL_SIZE",
		launch: []string{"PMIX_NAMESPACE"}, daemons: []string{"gorun", "mpirun", "mpiexec"},
		started: func(env environment) bool { return strings.HasPrefix(env.get("PMIX_NAMESPACE"), "gorun") },
	},
	{
		name: "Open MPI", rank: "OMPI_COMM_WORLD_RANK", size: "OMPI_COMM_WORLD_SIZE",
		localRank: "OMPI_COMM_WORLD_LOCAL_RANK", localSize: "OMPI_COMM_WORLD_LOCAL_SIZE",
		// In Open MPI 4, only 16 bits of a namespace differ between launches, so the server's address is needed too.
		launch: []string{"PMIX_NAMESPACE", "PMIX_SERVER_URI2"}, daemons: []string{"mpirun", "mpiexec", "orte", "prte"},
	},
	{
		name: "Hydra", rank: "PMI_RANK", size: "PMI_SIZE", localRank: "MPI_LOCALRANKID", localSize: "MPI_LOCALNRANKS",
		daemons: []string{"hydra_pmi_proxy"},
	},
	{
		// PALS tells a rank nothing of the job's size, unless it serves Cray's PMI.
		name: "PALS", rank: "PALS_RANKID", size: "PMI_SIZE", localRank: "PALS_LOCAL_RANKID",
		localSize: "PALS_LOCAL_SIZE", launch: []string{"PALS_APID"}, daemons: []string{"palsd"},
		count: palsShare,
	},
	{
		name: "Flux", rank: "FLUX_TASK_RANK", size: "FLUX_JOB_SIZE",
		localRank: "FLUX_TASK_LOCAL_ID", localSize: "FLUX_JOB_NNODES",
		launch: []string{"FLUX_JOB_ID", "FLUX_URI"}, daemons: []string{"flux-shell"},
		count: fluxShare,
	},
	{
		name: "srun", rank: "SLURM_PROCID", size: "SLURM_STEP_NUM_TASKS",
		localRank: "SLURM_LOCALID", localSize: "SLURM_GTIDS",
		launch: []string{"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURMD_NODENAME"}, daemons: []string{"slurmstepd"},
		started: func(env environment) bool { return scheduler.InStep(env.get) },
		count:   func(env environment) int { return strings.Count(env.get("SLURM_GTIDS"), ",") + 1 },

		firstHost: firstOfStep,
	},
}

// firstOfStep goes by the step's list of nodes. Slurm sorts that list, so it need not start with the node of rank 0 if
// the user has chosen each task's node, or if the step has several components.
func firstOfStep(env environment) func() (string, error) {
	list := env.get("SLURM_STEP_NODELIST")
	if list == "" || strings.HasPrefix(env.get("SLURM_DISTRIBUTION"), "arbitrary") || env.get("SLURM_HET_SIZE") != "" {
		return nil
	}
	return func() (string, error) {
		nodes, err := hostlist.ParseList(list)
		if err != nil {
			return "", fmt.Errorf("SLURM_STEP_NODELIST: %w", err)
		}
		return nodes[0].Name, nil
	}
}

// palsShare returns the number of local ranks under PALS. It falls back on the count of Cray's PMI, since older
// versions of PALS export none of their own.
func palsShare(env environment) int {
	count, _ := strconv.Atoi(cmp.Or(env.get("PALS_LOCAL_SIZE"), env.get("PMI_LOCAL_SIZE"))) // the caller refuses 0
	return count
}

// fluxShare returns the number of local ranks under Flux, which exports no such count. It assumes that Flux deals ranks
// to the nodes in blocks that are as even as possible, with the larger blocks first.
func fluxShare(env environment) int {
	value := func(name string) int { n, _ := strconv.Atoi(env.get(name)); return n }
	size, nodes := value("FLUX_JOB_SIZE"), max(value("FLUX_JOB_NNODES"), 1)
	localRank := value("FLUX_TASK_LOCAL_ID")
	share := size / nodes
	if value("FLUX_TASK_RANK")-localRank < size%nodes*(share+1) {
		share++
	}
	return max(share, localRank+1)
}

// Find returns this process's task. A process that no launcher started is the only rank of its job.
func Find(environ []string) (Task, error) { return find(environ, os.Getppid(), readProcess) }

// UnderSrun is Find for a process that srun has started itself, whatever launchers are further out.
func UnderSrun(env []string) (Task, error) { return named("srun").task(env, "") }

// UnderPALS is the same for Cray's mpiexec. The caller knows the job's size, and how many ranks a rank's node should
// have, which counts only if PALS does not say.
func UnderPALS(env []string, size int, localSize func(rank int) int) (Task, error) {
	pals := named("PALS")
	rank, err := number(pals.rank, environment(env).get(pals.rank), 0, size-1)
	if err != nil {
		return Task{}, err
	}
	pals.count = func(env environment) int { return cmp.Or(palsShare(env), localSize(rank)) }
	task, err := pals.task(env, "")
	task.Size = size
	return task, err
}

func named(name string) launcher {
	return launchers[slices.IndexFunc(launchers, func(l launcher) bool { return l.name == name })]
}

// alone is the world of a process that no launcher started.
var alone = wrapper.World{Size: 1, FirstHost: os.Hostname}

func find(env environment, parent int, read func(pid int) (process, error)) (Task, error) {
	present := slices.DeleteFunc(slices.Clone(launchers), func(l launcher) bool {
		return env.get(l.localRank) == "" || l.started != nil && !l.started(env)
	})
	if len(present) == 0 {
		return Task{Position: setup.Position{Size: 1, LocalSize: 1, World: alone}}, nil
	}
	if len(present) == 1 && present[0].identity(env) != "" {
		return present[0].task(env, "")
	}
	// A rank inherits the variables of every outer launcher too. Its own launcher is the nearest among its ancestors.
	for p, err := read(parent); err == nil; p, err = read(p.parent) {
		if i := slices.IndexFunc(present, func(l launcher) bool { return l.forks(p) }); i >= 0 {
			return present[i].task(env, p.identity)
		}
	}
	// The daemon has an unknown name. It is then the first ancestor that does not have this rank's variables.
	l := present[0]
	p, err := read(parent)
	for err == nil && p.environ().get(l.localRank) == env.get(l.localRank) {
		p, err = read(p.parent)
	}
	return l.task(env, p.identity)
}

func (l launcher) forks(p process) bool {
	return slices.ContainsFunc(l.daemons, func(name string) bool { return strings.HasPrefix(p.name, name) })
}

func (l launcher) identity(env environment) string {
	var values []string
	for _, name := range l.launch {
		values = append(values, env.get(name))
	}
	return strings.TrimSpace(strings.Join(values, " "))
}

func (l launcher) task(env environment, daemon string) (Task, error) {
	identity := l.identity(env)
	if identity == "" {
		identity = daemon
	}
	task := Task{Launcher: l.name, Launch: l.name + " " + identity}
	localSize := env.get(l.localSize)
	if l.count != nil {
		localSize = strconv.Itoa(l.count(env))
	}
	var err error
	if task.LocalRank, err = number(l.localRank, env.get(l.localRank), 0, placement.MaxRanksPerNode-1); err != nil {
		return task, err
	}
	task.LocalSize, err = number(l.localSize, localSize, task.LocalRank+1, placement.MaxRanksPerNode)
	if err != nil {
		return task, err
	}
	// The rank and size only label the rank, so they may be missing. Hydra leaves them out when it serves PMI on a
	// port.
	if task.Rank, err = number(l.rank, env.get(l.rank), 0, placement.MaxRanks); err != nil {
		task.Rank = task.LocalRank
	}
	if task.Size, err = number(l.size, env.get(l.size), task.Rank+1, placement.MaxRanks); err != nil {
		task.Size = max(task.LocalSize, task.Rank+1)
	} else {
		task.World = l.world(env, task.Position)
	}
	return task, nil
}

// world returns what the launcher tells of a job whose size it has given.
func (l launcher) world(env environment, p setup.Position) wrapper.World {
	world := wrapper.World{Size: p.Size}
	if l.firstHost != nil {
		world.FirstHost = l.firstHost(env)
	}
	if world.FirstHost == nil && p.LocalSize == p.Size {
		world.FirstHost = os.Hostname
	}
	return world
}

func number(variable, text string, least, most int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("cannot tell which rank this is: %s gives %.40q, not a number from %d to %d",
			variable, text, least, most)
	}
	return n, nil
}

type process struct {
	name   string
	parent int
	// identity tells the process from any other, even from a later one with the same process id.
	identity string
	// environ returns the process's environment, which is empty for another user's process.
	environ func() environment
}

func readProcess(pid int) (process, error) {
	stat, ok := procfs.ProcessStat(pid)
	if !ok {
		return process{}, fmt.Errorf("process %d has no status", pid)
	}
	return process{
		name: stat.Name, parent: stat.Parent, identity: fmt.Sprint(pid, "@", stat.Born),
		environ: func() environment { return procfs.Environ(pid) },
	}, nil
}
