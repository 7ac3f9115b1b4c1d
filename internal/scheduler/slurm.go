package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"gorun/internal/hostlist"
)

// Slurm is what only Slurm says of a job.
type Slurm struct {
	// Tasks, TasksPerNode and CPUsPerTask are 0 unless the user asked for them.
	Tasks, TasksPerNode, CPUsPerTask int
	// cpus has the job's count of CPUs on each node, if that is known.
	cpus []int
	// cpusOfSlot is the CPUs per task for which the slots were counted, whatever SRUN_CPUS_PER_TASK asks of steps.
	cpusOfSlot int
	// OneThreadPerCore is set by --hint=nomultithread. A CPU is otherwise a hardware thread.
	OneThreadPerCore bool
	// Nodes are the job's, in the order in which Slurm gives them ranks. Their slots are their CPUs, if known.
	Nodes []hostlist.Entry
	// Here names the node that this process is on, if Slurm started it.
	Here string
	// InStep says that srun started this process, which may thus have just a part of its node.
	InStep bool
	// Components are the parts of a heterogeneous job, which is described here as a whole.
	Components []*Allocation
}

// InStep reports whether srun started this process. A batch script has a task's variables too,
// and salloc's shell has a step with one of the reserved numbers.
func InStep(getenv func(string) string) bool {
	const firstReserved = 0xfffffff0
	step, err := strconv.ParseUint(getenv("SLURM_STEP_ID"), 10, 32)
	return err == nil && step < firstReserved
}

// UsersCPUBind returns SLURM_CPU_BIND, unless Slurm itself has set that and its parts, to report a mask. A job inherits
// such a report from where it was submitted.
func UsersCPUBind(getenv func(string) string) string {
	const name = "SLURM_CPU_BIND"
	if getenv(name) == getenv(name+"_VERBOSE")+","+getenv(name+"_TYPE")+getenv(name+"_LIST") {
		return ""
	}
	return getenv(name)
}

// BesideBatchScript reports whether this process sees the files and processes that its job's batch script does,
// and that a step on this node would. In a container it does not.
func BesideBatchScript() bool {
	theirs, err := os.Readlink(filepath.Join("/proc", os.Getenv("SLURM_TASK_PID"), "ns/mnt"))
	ours, _ := os.Readlink("/proc/self/ns/mnt")
	return err == nil && ours == theirs && !InStep(os.Getenv)
}

// request is what a job asked for, with 0 for what it left open.
type request struct{ tasks, cpusPerTask, tasksPerNode int }

func readSlurm(getenv func(string) string, ask func(job string) (request, bool)) (*Allocation, error) {
	nodes, err := hostlist.ParseList(getenv("SLURM_JOB_NODELIST"))
	if err != nil {
		return nil, fmt.Errorf("SLURM_JOB_NODELIST: %w", err)
	}
	s := &Slurm{
		Tasks: count(getenv("SLURM_NTASKS")), CPUsPerTask: count(getenv("SLURM_CPUS_PER_TASK")),
		TasksPerNode:     count(getenv("SLURM_NTASKS_PER_NODE")),
		OneThreadPerCore: getenv("SLURM_THREADS_PER_CORE") == "1" || getenv("SLURM_HINT") == "nomultithread",
		Here:             getenv("SLURMD_NODENAME"), InStep: InStep(getenv),
	}
	if s.cpus, err = perNode("SLURM_JOB_CPUS_PER_NODE", getenv, len(nodes)); err != nil {
		return nil, err
	}
	s.Nodes = slices.Clone(nodes)
	for i, cpus := range s.cpus {
		s.Nodes[i].Slots = cpus
	}
	var tasks []int
	if s.InStep && getenv("SLURM_JOB_CPUS_PER_NODE") != "" || getenv("SLURM_TASKS_PER_NODE") == "" {
		// srun has overwritten the job's counts with the step's.
		asked, ok := ask(getenv("SLURM_JOB_ID"))
		if !ok {
			asked = request{cpusPerTask: s.CPUsPerTask, tasksPerNode: s.TasksPerNode}
		}
		s.Tasks, s.TasksPerNode, s.CPUsPerTask = asked.tasks, asked.tasksPerNode, asked.cpusPerTask
		if s.cpus != nil {
			tasks = asked.distribute(s.cpus)
		}
	} else {
		tasks, err = perNode("SLURM_TASKS_PER_NODE", getenv, len(nodes))
	}
	for i, n := range tasks {
		nodes[i].Slots = n
	}
	s.cpusOfSlot = s.CPUsPerTask
	s.CPUsPerTask = cmp.Or(count(getenv("SRUN_CPUS_PER_TASK")), s.CPUsPerTask)
	return &Allocation{Hosts: nodes, Slurm: s}, err
}

// ByCPUs returns a Slurm job's hosts with a slot for each task of a step that their CPUs can hold.
// cpusPerTask is 0 for the job's own count.
func (a *Allocation) ByCPUs(cpusPerTask int) []hostlist.Entry {
	cpusPerTask = cmp.Or(cpusPerTask, a.Slurm.CPUsPerTask, 1)
	hosts := slices.Clone(a.Hosts)
	for i := range hosts {
		cpus := hosts[i].Slots * max(a.Slurm.cpusOfSlot, 1) // a job that overcommits has fewer
		if a.Slurm.cpus != nil {
			cpus = max(cpus, a.Slurm.cpus[i])
		}
		if cpus > 0 {
			hosts[i].Slots = max(cpus/cpusPerTask, 1) // 0 would mean no limit; a task too wide is refused later
		}
	}
	return hosts
}

// perNode expands a variable such as "3,2(x2)". It returns nil if that is not set.
func perNode(variable string, getenv func(string) string, nodes int) (counts []int, err error) {
	text := getenv(variable)
	if text == "" {
		return nil, nil
	}
	errForm := fmt.Errorf("%s=%.60q does not have a count for each of the job's %d nodes", variable, text, nodes)
	for item := range strings.SplitSeq(text, ",") {
		n, repeats, repeated := strings.Cut(strings.TrimSuffix(item, ")"), "(x")
		times := 1
		if repeated {
			times = count(repeats)
		}
		if count(n) == 0 || times == 0 || len(counts)+times > nodes {
			return nil, errForm
		}
		counts = append(counts, slices.Repeat([]int{count(n)}, times)...)
	}
	if len(counts) < nodes {
		return nil, errForm
	}
	return counts, nil
}

// distribute gives tasks in turn to the nodes that have CPUs for them, as Slurm does. Those that are left
// over, in a job that overcommits, go to all the nodes in turn.
func (r request) distribute(cpus []int) []int {
	tasks := make([]int, len(cpus))
	left := cmp.Or(r.tasks, -1)
	for placed := true; placed; {
		placed = false
		for i := range tasks {
			if left != 0 && tasks[i] < cmp.Or(r.tasksPerNode, max(cpus[i]/max(r.cpusPerTask, 1), 1)) {
				tasks[i], left, placed = tasks[i]+1, left-1, true
			}
		}
	}
	for i := range max(left, 0) {
		tasks[i%len(tasks)]++
	}
	return tasks
}

// LostNodes returns those of the given nodes that the job no longer has, or none if Slurm does not say.
func LostNodes(ctx context.Context, job string, nodes []string) []string {
	nodeLists, _ := squeue(ctx, 2*time.Second, job, "--format=%N") // this only improves a message
	held, err := hostlist.ParseList(strings.Join(nodeLists, ","))
	if err != nil || len(held) == 0 {
		return nil
	}
	has := map[string]bool{}
	for _, host := range held {
		has[host.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return has[node] })
}

// squeue returns the words that Slurm has for a job.
func squeue(ctx context.Context, limit time.Duration, job, format string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	output, err := exec.CommandContext(ctx, "squeue", "--noheader", "--jobs="+job, format).Output()
	return strings.Fields(string(output)), err
}

func askSlurm(job string) (request, bool) {
	fields, err := squeue(context.Background(), 20*time.Second, job, "--Format=NumTasks,cpus-per-task,NTPerNode")
	if err != nil || len(fields) < 3 {
		return request{}, false
	}
	r := request{count(fields[0]), count(fields[1]), count(fields[2])}
	if r.cpusPerTask == 1 { // the default
		r.cpusPerTask = 0
	}
	return r, true
}
