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

// shapingPrefixes match the variables by which an allocation, an outer step or a user would change the agents' step:
// shrink the agents' masks, GPUs or memory, or label or divert their output.
var shapingPrefixes = []string{
	"SRUN_CPUS_PER_TASK=", "SLURM_CPUS_PER_TASK=", "SLURM_TRES_PER_TASK=", "SLURM_EXACT=", "SLURM_EXCLUSIVE=",
	"SLURM_CPU_BIND", "SLURM_MEM_BIND", "SLURM_GPU_BIND=", "SLURM_TRES_BIND=", "SLURM_GPUS_PER_TASK=",
	"SLURM_CPUS_PER_GPU=", "SLURM_HINT=", "SLURM_THREADS_PER_CORE=", "SLURM_NTASKS_PER_", "SLURM_DISTRIBUTION=",
	"SLURM_DIST_PLANESIZE=", "SLURM_HOSTFILE=", "SLURM_LABELIO=", "SLURM_UNBUFFEREDIO=",
	"SLURM_STDINMODE=", "SLURM_STDOUTMODE=", "SLURM_STDERRMODE=", "SRUN_INPUT=", "SRUN_OUTPUT=", "SRUN_ERROR=",
	"SLURM_GPUS=", "SLURM_GPUS_PER_NODE=", "SLURM_GPUS_PER_SOCKET=", "SLURM_GRES=", "SLURM_STEP_GRES=",
	"SLURM_MEM_PER_", "SLURM_EXTERNAL_LAUNCHER=",
}

// echoedPrefixes match the variables in which srun repeats the other flags that the agents' step was started with. An
// srun inside a rank would take them for requests.
var echoedPrefixes = []string{
	"SLURM_JOB_NAME=", "SLURM_MPI_TYPE=", "SLURM_EXPORT_ENV=", "SLURM_WHOLE=", "SLURM_OVERLAP=",
	"SLURM_KILL_BAD_EXIT=", "SLURM_WAIT=", "SLURM_REMOTE_CWD=", "SLURM_NO_KILL=",
}

// ForAgents returns the environment for the srun that starts the agents, so that each agent gets all that the job has
// on its node. job looks up a variable of the job, or of its heterogeneous component, and noKill says that the step
// must survive a failed node. The requests are variables, not flags, so that Slurm's version needs no check.
func ForAgents(env []string, job func(string) string, noKill bool) []string {
	ofComponent := regexp.MustCompile(`_(HET|PACK)_GROUP_\d+$`)
	env = environ.Without(environ.Forget(env), func(variable string) bool {
		return environ.StartsWith(ofComponent.ReplaceAllString(environ.Name(variable), "")+"=", shapingPrefixes...)
	})
	// From 23.11 on, Slurm has a kind of step for a launcher's daemons, but such a step ends when a node fails.
	if !noKill {
		env = append(env, "SLURM_EXTERNAL_LAUNCHER=1")
	}
	// Any other kind of step copies the job's request for GPUs, which leaves the one agent on each node with too few.
	// Asking for GPUs per socket stops the copying, and puts no limit on a step.
	counts := job("SLURM_GPUS") + job("SLURM_GPUS_PER_TASK") + job("SLURM_NTASKS_PER_GPU")
	if strings.Trim(counts, "0") != "" || strings.Contains(job("SLURM_TRES_PER_TASK"), "gpu") {
		env = append(env, "SLURM_GPUS_PER_SOCKET=1")
	}
	return environ.Set(env, Mark(os.Getpid()))
}

var imageVariables = strings.Fields("SLURM_CONTAINER= SRUN_CONTAINER PYXIS_CONTAINER_ SLURM_SINGULARITY_CONTAINER=")

// MovesTasks recognises a variable that may put a step's tasks in a container, such as one in which sbatch or salloc
// hands on the option of a site's plugin.
func MovesTasks(variable string) bool {
	_, option, isOption := strings.Cut(environ.Name(variable), "_SLURM_SPANK_OPTION_")
	return isOption && option != "gorun_gorun" || !strings.HasSuffix(variable, "=") &&
		environ.StartsWith(variable, imageVariables...)
}

// OnTheHost returns the environment for a step that starts no rank, and whose tasks must find gorun where it is.
func OnTheHost(env []string) []string {
	return environ.WithoutPrefixes(environ.Without(env, MovesTasks), "SLURM_BCAST")
}

// Mark returns the variable by which `gorun inspect` knows the agents that Slurm has started for a coordinator, given
// the coordinator's pid on this machine.
func Mark(coordinator int) string {
	return fmt.Sprint("GORUN_COORDINATOR=", coordinator, " ", procfs.Machine())
}

// StepChanges returns what Slurm and the site changed between the environment that srun was given and the one that an
// agent received. It leaves out what describes the agent itself as a task, such as the OpenMP places from a task prolog
// that runs `gorun env`.
func StepChanges(given, received []string) []environ.Change {
	return slices.DeleteFunc(environ.Changes(given, environ.Forget(received)), func(change environ.Change) bool {
		return environ.StartsWith(change.Name+"=", slices.Concat(shapingPrefixes, echoedPrefixes, stalePrefixes)...)
	})
}

// WithChanges returns a program's environment with the changes from [StepChanges] applied. A variable that was set for
// the program in particular keeps its value.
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
