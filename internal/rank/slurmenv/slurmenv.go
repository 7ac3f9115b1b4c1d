// Package slurmenv gives the ranks of a Slurm job the variables that srun would have given them.
//
// It sets no SLURM_STEP_ID, which MPI libraries and `gorun exec` take to mean that srun itself started the process.
package slurmenv

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/rank/program"
	"gorun/internal/rank/setup"
	"gorun/internal/scheduler"
	"gorun/internal/sys/environ"
	"gorun/placement"
)

// stalePrefixes match the variables that describe the batch script, or a step that gorun runs in, and not a rank.
var stalePrefixes = []string{
	"SLURM_STEP_ID=", "SLURM_STEPID=", "SLURM_STEP_LAUNCHER_PORT=", "SLURM_STEP_RESV_PORTS=", "SLURM_SRUN_COMM_",
	"SLURM_TASK_PID=", "SLURM_CPU_BIND", "SLURM_MEM_BIND",
}

// maxVariableBytes stays below the kernel's limit of 128 KiB for one variable, past which exec fails.
const maxVariableBytes = 120 << 10

// InJob reports whether an environment is that of a Slurm job.
func InJob(env []string) bool { return environ.Get(env, "SLURM_JOB_ID") != "" }

// A Step holds the variables that are the same for a node's ranks.
type Step []string

// NewStep returns the variables for the ranks on the node here. job is an environment with the job's variables, nodeOf
// gives each rank's node, names gives each node's name, and gpus is how many GPUs this node's ranks are given.
func NewStep(job []string, nodeOf []placement.NodeID, names []string, here placement.NodeID, gpus int) Step {
	perNode := make([]int, len(names))
	var local []string
	for rank, node := range nodeOf {
		perNode[node]++
		if node == here {
			local = append(local, strconv.Itoa(rank))
		}
	}
	var step Step
	set := func(value any, names ...string) {
		for _, name := range names {
			step = append(step, fmt.Sprint(name, "=", value))
		}
	}
	var used []string
	var counts []int
	for node, count := range perNode {
		if placement.NodeID(node) == here {
			set(len(used), "SLURM_NODEID")
		}
		if count > 0 {
			used, counts = append(used, names[node]), append(counts, count)
		}
	}
	set(strings.Join(local, ","), "SLURM_GTIDS")
	set(len(nodeOf), "SLURM_NTASKS", "SLURM_NPROCS", "SLURM_STEP_NUM_TASKS")
	set(len(used), "SLURM_NNODES", "SLURM_STEP_NUM_NODES")
	set(hostlist.Fold(used), "SLURM_STEP_NODELIST")
	set(hostlist.FoldCounts(counts), "SLURM_TASKS_PER_NODE", "SLURM_STEP_TASKS_PER_NODE")
	if gpus > 0 {
		set(gpus, "SLURM_GPUS_ON_NODE")
	}
	if environ.Has(job, "SLURM_HET_SIZE") { // in a heterogeneous job, srun sets the job's variables from the step
		set(hostlist.Fold(used), "SLURM_JOB_NODELIST", "SLURM_NODELIST")
		set(len(used), "SLURM_JOB_NUM_NODES")
		if cpus := scheduler.ComponentCPUs(func(name string) string { return environ.Get(job, name) }); cpus != nil {
			set(hostlist.FoldCounts(lists.Map(used, func(n string) int { return cpus[n] })), "SLURM_JOB_CPUS_PER_NODE")
		}
	}
	return step
}

// Environ returns a program's environment for one rank. Variables that the user gave by a flag stay.
func (s Step) Environ(p program.Program, rank setup.Rank) []string {
	kept := func(variable string) bool {
		name := environ.Name(variable)
		return slices.Contains(p.Keep, name) && environ.Has(p.Env, name)
	}
	own := []string{fmt.Sprint("SLURM_PROCID=", rank.Rank), fmt.Sprint("SLURM_LOCALID=", rank.LocalRank)}
	own = environ.Without(slices.Concat(s, own, CPUCounts(p, rank)), kept)
	env := environ.Without(p.Env, func(v string) bool { return environ.StartsWith(v, stalePrefixes...) && !kept(v) })
	tooLong := lists.Map(environ.Without(own, func(v string) bool { return len(v) <= maxVariableBytes }), environ.Name)
	return environ.Unset(environ.Set(env, own...), tooLong...)
}

// cpusInTRES matches the count of CPUs in SLURM_TRES_PER_TASK.
const cpusInTRES = `(^|,)(cpu[=:])\d+`

// CPUCounts returns SLURM_CPUS_PER_TASK and the variables that follow from it, if the job or the command line has set
// the CPUs per task.
func CPUCounts(p program.Program, rank setup.Rank) (variables []string) {
	const perTask = "SLURM_CPUS_PER_TASK"
	cpus, err := strconv.Atoi(environ.Get(p.Env, perTask))
	if err != nil || cpus < 1 {
		return nil
	}
	if rank.Bound && !slices.Contains(p.Keep, perTask) { // scripts take the variable for their thread count
		cpus = min(cpus, rank.Mask.Len())
	}
	variables = append(variables, fmt.Sprint(perTask, "=", cpus))
	if onNode, err := strconv.Atoi(environ.Get(p.Env, "SLURM_CPUS_ON_NODE")); err == nil {
		variables = append(variables, fmt.Sprint("SLURM_CPUS_ON_NODE=", min(onNode, cpus*rank.LocalSize)))
	}
	// An srun inside the rank would refuse two counts that differ.
	if tres, set := environ.Lookup(p.Env, "SLURM_TRES_PER_TASK"); set {
		tres = regexp.MustCompile(cpusInTRES).ReplaceAllString(tres, "${1}${2}"+strconv.Itoa(cpus))
		variables = append(variables, "SLURM_TRES_PER_TASK="+tres)
	}
	return variables
}
