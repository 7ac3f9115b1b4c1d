// Package slurmenv gives the ranks of a Slurm job the variables that srun would have given them.
//
// It sets no SLURM_STEP_ID. By that one, MPI libraries and `gorun exec` tell that srun itself started a process.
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

// stale start the variables that describe the batch script, or a step around gorun.
var stale = []string{
	"SLURM_STEP_ID=", "SLURM_STEPID=", "SLURM_STEP_LAUNCHER_PORT=", "SLURM_STEP_RESV_PORTS=", "SLURM_SRUN_COMM_",
	"SLURM_TASK_PID=", "SLURM_CPU_BIND", "SLURM_MEM_BIND",
}

// mostBytes keeps a variable within the 128 KiB with which the kernel starts a program.
const mostBytes = 120 << 10

// InJob reports whether an environment is that of a Slurm job.
func InJob(env []string) bool { return environ.Get(env, "SLURM_JOB_ID") != "" }

// A Step holds the variables that are the same for a node's ranks.
type Step []string

// NewStep describes ranks, given as the node of each, to those on one node. names has every node's name, gpus
// counts those that the node's ranks are given, and job is an environment with the job's variables.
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
	if environ.Has(job, "SLURM_HET_SIZE") { // there, srun describes the job by the step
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
	own = environ.Without(slices.Concat(s, own, cpuCounts(p, rank)), kept)
	env := environ.Without(p.Env, func(v string) bool { return environ.StartsWith(v, stale...) && !kept(v) })
	tooLong := lists.Map(environ.Without(own, func(v string) bool { return len(v) <= mostBytes }), environ.Name)
	return environ.Unset(environ.Set(env, own...), tooLong...)
}

// cpusInTRES matches the count of CPUs in SLURM_TRES_PER_TASK.
const cpusInTRES = `(^|,)(cpu[=:])\d+`

// cpuCounts returns the variables that follow from the CPUs per task, if the job or the line gives those.
func cpuCounts(p program.Program, rank setup.Rank) (variables []string) {
	const perTask = "SLURM_CPUS_PER_TASK"
	cpus, err := strconv.Atoi(environ.Get(p.Env, perTask))
	if err != nil || cpus < 1 {
		return nil
	}
	if rank.Bound && !slices.Contains(p.Keep, perTask) { // scripts start that many threads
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
