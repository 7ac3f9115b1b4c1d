package planner

import (
	"gorun/internal/lend"
	"gorun/internal/rank/wrapper"
	"gorun/internal/sys/executable"
	"gorun/omp"
	"gorun/placement"
)

// arrangeLending puts the ranks of a job that asks for it into groups, and returns the warnings.
func arrangeLending(plan *placement.Plan, job Input) []string {
	if len(job.Programs) == 0 || !job.Programs[0].Lend {
		return nil
	}
	var finder executable.Finder
	programs := make([]lend.Program, len(job.Programs))
	for app, p := range job.Programs {
		programs[app] = lend.Program{OpenMP: &omp.Preferences{}, Env: p.Env, Obstacle: wrapper.WhyFixed(&finder, p)}
		if app < len(job.OpenMP) {
			programs[app].OpenMP = job.OpenMP[app]
		}
	}
	return lend.Arrange(plan, programs)
}
