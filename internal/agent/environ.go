package agent

import (
	"os"
	"slices"
	"sync"
	"syscall"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/node/gpu"
	"gorun/internal/protocol"
	"gorun/internal/rank/program"
	"gorun/internal/rank/setup"
	"gorun/internal/rank/slurmenv"
	"gorun/internal/sys/environ"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// hostBound are the prefixes of the variables that describe one host, or one login to it.
var hostBound = []string{
	"HOSTNAME=", "HOST=", "DISPLAY=", "XAUTHORITY=", "WAYLAND_DISPLAY=", "SSH_", "KRB5CCNAME=",
	"XDG_RUNTIME_DIR=", "XDG_SESSION_", "DBUS_SESSION_BUS_ADDRESS=",
	"SLURMD_NODENAME=", "SLURM_NODEID=", "SLURM_CPUS_ON_NODE=", "SLURM_TOPOLOGY_ADDR",
	"SLURM_GPUS_ON_NODE=", "SLURM_JOB_GPUS=", "PBS_NODENUM=",
}

// gpuChoice are the prefixes of the variables by which a scheduler tells a job which of a node's GPUs are its own.
var gpuChoice = []string{
	"SLURM_STEP_GPUS=", "CUDA_VISIBLE_DEVICES=", "ROCR_VISIBLE_DEVICES=", "ZE_AFFINITY_MASK=", "GPU_DEVICE_ORDINAL=",
}

// withOwnHostVariables returns a program's environment with this host's own values in place of the first host's.
func (n *node) withOwnHostVariables(p program.Program) []string {
	if !n.Remote {
		return p.Env
	}
	return replaceHostVariables(p, environ.Forget(os.Environ()))
}

// withStepVariables returns a program whose environment has every change that the agent's Slurm step has made on this
// node, including the variables that it has unset.
func (n *node) withStepVariables(p program.Program) program.Program {
	if n.StepEnviron != nil {
		p.Env = slurmenv.WithChanges(p, slurmenv.StepChanges(n.StepEnviron, os.Environ()))
	}
	return p
}

// slurmVariables returns a function that gives a rank its environment, with srun's variables added in a Slurm job.
func (n *node) slurmVariables(b *batch) func(program.Program, setup.Rank) []string {
	step := sync.OnceValue(func() slurmenv.Step {
		nodes := lists.Map(b.World.Members, func(m protocol.Member) placement.NodeID { return m.Node })
		gpus := cpuset.Join(lists.Map(b.layout.Ranks, func(r setup.RankBinding) cpuset.GPUs { return r.GPUs })...)
		names := lists.Map(b.Names, hostlist.RealName)
		return slurmenv.NewStep(b.Programs[0].Env, nodes, names, n.Node, gpus.Len())
	})
	return func(p program.Program, rank setup.Rank) []string {
		if !slurmenv.InJob(p.Env) {
			return p.Env
		}
		return step().Environ(p, rank)
	}
}

func replaceHostVariables(p program.Program, own []string) []string {
	replaced := slices.Clone(hostBound)
	if environ.Has(own, environ.Name(gpuChoice[0])) || gpu.ListIsForOneHost(p.Env) {
		replaced = append(replaced, gpuChoice...)
	}
	// A scheduler's temporary directory is often on the first host's own disk.
	if dir, set := environ.Lookup(p.Env, "TMPDIR"); set && syscall.Access(dir, syscall.F_OK) != nil {
		replaced = append(replaced, "TMPDIR=")
	}
	isReplaced := func(variable string) bool {
		return environ.StartsWith(variable, replaced...) && !slices.Contains(p.Keep, environ.Name(variable))
	}
	own = environ.Without(own, func(variable string) bool { return !isReplaced(variable) })
	return append(environ.Without(p.Env, isReplaced), own...)
}
