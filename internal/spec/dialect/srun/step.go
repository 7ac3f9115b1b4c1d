package srun

import (
	"slices"
	"strconv"

	"gorun/internal/rank/program"
	"gorun/internal/rank/slurmenv"
	"gorun/internal/sys/environ"
)

// AdjustCommand sets, inside a Slurm job, those of srun's variables that follow from the flags. The agents set the
// ones that follow from the plan.
func (f *flags) AdjustCommand(command *program.Program) {
	if f.Mode.External() || !slurmenv.InJob(f.Environ) {
		return
	}
	if f.Used["export"] { // srun passes on Slurm's own variables, whatever the list
		isOther := func(variable string) bool { return !environ.StartsWith(variable, "SLURM_", "SLURMD_") }
		command.Env = environ.Default(command.Env, environ.Without(f.Environ, isOther)...)
	}
	for _, name := range []string{"SLURM_CPUS_PER_TASK", "SLURM_JOB_NAME"} {
		if component := f.Segment.Component; component.Part != nil && !slices.Contains(command.Keep, name) {
			command.Env = environ.Unset(command.Env, name)
			if value := f.GetenvIn(component)(name); value != "" {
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
	set("SLURM_CPUS_PER_TASK", f.CPUsPerTask)
	set("SLURM_NTASKS_PER_NODE", f.PerNode)
}
