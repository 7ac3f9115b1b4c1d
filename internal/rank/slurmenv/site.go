package slurmenv

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"gorun/internal/rank/program"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/procfs"
)

// shaping start the variables by which an allocation, an outer step or a user would change
// the agents' step: shrink their masks, GPUs or memory, or label or divert their output.
var shaping = []string{
	"SRUN_CPUS_PER_TASK=", "SLURM_CPUS_PER_TASK=", "SLURM_TRES_PER_TASK=", "SLURM_EXACT=", "SLURM_EXCLUSIVE=",
	"SLURM_CPU_BIND", "SLURM_MEM_BIND", "SLURM_GPU_BIND=", "SLURM_TRES_BIND=", "SLURM_GPUS_PER_TASK=",
	"SLURM_CPUS_PER_GPU=", "SLURM_HINT=", "SLURM_THREADS_PER_CORE=", "SLURM_NTASKS_PER_", "SLURM_DISTRIBUTION=",
	"SLURM_DIST_PLANESIZE=", "SLURM_HOSTFILE=", "SLURM_LABELIO=", "SLURM_UNBUFFEREDIO=",
	"SLURM_STDINMODE=", "SLURM_STDOUTMODE=", "SLURM_STDERRMODE=", "SRUN_INPUT=", "SRUN_OUTPUT=", "SRUN_ERROR=",
	"SLURM_GPUS=", "SLURM_GPUS_PER_NODE=", "SLURM_GPUS_PER_SOCKET=", "SLURM_GRES=", "SLURM_STEP_GRES=",
	"SLURM_MEM_PER_", "SLURM_EXTERNAL_LAUNCHER=",
}

// echoed start the variables in which srun repeats the other flags of the agents' step. An srun in a rank would
// take them for requests.
var echoed = []string{
	"SLURM_JOB_NAME=", "SLURM_MPI_TYPE=", "SLURM_EXPORT_ENV=", "SLURM_WHOLE=", "SLURM_OVERLAP=",
	"SLURM_KILL_BAD_EXIT=", "SLURM_WAIT=", "SLURM_REMOTE_CWD=", "SLURM_NO_KILL=",
}

// ForAgents returns the environment in which srun starts agents that have all that the job has on their nodes.
// job reads the variables of the job, or of its component. Slurm's own variables need no check of its version.
func ForAgents(env []string, job func(string) string, noKill bool) []string {
	ofComponent := regexp.MustCompile(`_(HET|PACK)_GROUP_\d+$`)
	env = environ.Without(environ.Forget(env), func(variable string) bool {
		return environ.StartsWith(ofComponent.ReplaceAllString(environ.Name(variable), "")+"=", shaping...)
	})
	if !noKill { // from 23.11 this is the step for a launcher's daemons, but it ends when a node fails
		env = append(env, "SLURM_EXTERNAL_LAUNCHER=1")
	}
	// Any other step copies the job's request for GPUs, and one task on each node then gets too few. A count for each
	// socket stops that, and does not limit a step.
	counts := job("SLURM_GPUS") + job("SLURM_GPUS_PER_TASK") + job("SLURM_NTASKS_PER_GPU")
	if strings.Trim(counts, "0") != "" || strings.Contains(job("SLURM_TRES_PER_TASK"), "gpu") {
		env = append(env, "SLURM_GPUS_PER_SOCKET=1")
	}
	return environ.Set(env, Mark(os.Getpid()))
}

// Mark returns the variable that the agents of a coordinator on this machine start with.
func Mark(coordinator int) string {
	return fmt.Sprint("GORUN_COORDINATOR=", coordinator, " ", procfs.Machine())
}

// StepChanges returns what Slurm and the site did to the environment that srun was given, on its way to an agent.
// That leaves out what describes the agent as a task, such as the places from a prolog that runs `gorun env`.
func StepChanges(given, received []string) []environ.Change {
	return slices.DeleteFunc(environ.Changes(given, environ.Forget(received)), func(change environ.Change) bool {
		return environ.StartsWith(change.Name+"=", slices.Concat(shaping, echoed, stale)...)
	})
}

// WithChanges makes a step's changes in a program's environment, except to variables that were set for the program.
func WithChanges(p program.Program, changes []environ.Change) []string {
	env := p.Env
	for _, change := range changes {
		value, set := environ.Lookup(p.Env, change.Name)
		inherited := !set || change.From != nil && value == *change.From
		switch {
		case !inherited || slices.Contains(p.Keep, change.Name):
		case change.To == nil:
			env = environ.Unset(env, change.Name)
		default:
			env = environ.Set(env, change.Name+"="+*change.To)
		}
	}
	return env
}
