// Package render renders plans for people and for programs.
package render

import (
	"strings"

	"gorun/internal/node/gpu"
	"gorun/internal/planner"
	"gorun/internal/rank/setup"
	"gorun/internal/sys/environ"
	"gorun/placement"
)

// A Layout is a plan with its programs, OpenMP settings and warnings: all that there is to render.
type Layout planner.Layout

// variables returns a function that gives the OpenMP and GPU variables that a rank will see.
func (l *Layout) variables() func(placement.Rank) map[string]string {
	inherited := make([][]string, len(l.Programs))
	for app, p := range l.Programs {
		inherited[app] = environ.Without(p.Env, func(variable string) bool { return !isShown(variable) })
	}
	return func(rank placement.Rank) map[string]string {
		variables := map[string]string{}
		binding := setup.BindingOf(rank, l.OpenMP[rank.ID])
		for _, variable := range binding.Apply(inherited[rank.App], l.Plan.Nodes[rank.Node].Topology.GPUVendor) {
			if name, value, _ := strings.Cut(variable, "="); isShown(name) {
				variables[name] = value
			}
		}
		return variables
	}
}

func isShown(variable string) bool {
	return strings.HasPrefix(variable, "OMP_") || gpu.IsVariable(variable)
}
