package spec

import (
	"slices"
	"strconv"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/node/gpu"
	"gorun/internal/rank/program"
	"gorun/internal/rank/slurmenv"
	"gorun/internal/sys/environ"
	"gorun/placement"
)

// describeStep sets those of srun's variables that follow from the flags. The agents set those that follow
// from the plan.
func (p *programDraft) describeStep(command *program.Program) {
	if p.Mode.External() || !slurmenv.InJob(p.Environ) {
		return
	}
	if p.used["export"] { // srun passes on Slurm's own variables, whatever the list
		isOther := func(variable string) bool { return !environ.StartsWith(variable, "SLURM_", "SLURMD_") }
		command.Env = environ.Default(command.Env, environ.Without(p.Environ, isOther)...)
	}
	for _, name := range []string{"SLURM_CPUS_PER_TASK", "SLURM_JOB_NAME"} {
		if p.component.part != nil && !slices.Contains(command.Keep, name) {
			command.Env = environ.Unset(command.Env, name)
			if value := p.job.getenvIn(p.component)(name); value != "" {
				command.Env = append(command.Env, name+"="+value)
			}
		}
	}
	set := func(name string, count int) {
		if count > 0 && !slices.Contains(command.Keep, name) {
			command.Env = environ.Set(command.Env, name+"="+strconv.Itoa(count))
			command.Keep = append(command.Keep, name)
		}
	}
	set("SLURM_CPUS_PER_TASK", p.srun.Layout.HWThreads)
	set("SLURM_NTASKS_PER_NODE", p.PerNode)
}

// keepOwnGPULists has the GPUs that a batch script names hold on its own node, as under mpirun, although a step sets
// those variables anew. srun ignores them, so they give way to a line of its that needs more.
func (d *draft) keepOwnGPULists() {
	if !d.spec.OnSlurmsNode() || d.spec.Slurm.InStep {
		return
	}
	needed := lists.Sum(d.Request.Apps, func(app placement.App) int {
		return max(app.Ranks, app.Policy.PerNode) * app.Policy.GPUs
	})
	tooShort := func(variable string) bool { return gpu.IsList(variable) && strings.Count(variable, ",")+1 < needed }
	if (d.usesSrun() || d.spelledForSrun) && slices.ContainsFunc(d.Environ, tooShort) {
		return
	}
	for i, p := range d.spec.Programs {
		d.spec.Programs[i].Keep = slices.Concat(p.Keep, lists.Map(lists.Filter(p.Env, gpu.IsVariable), environ.Name))
	}
}
