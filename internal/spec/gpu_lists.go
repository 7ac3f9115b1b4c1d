package spec

import (
	"slices"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/node/gpu"
	"gorun/internal/spec/dialect/known"
	"gorun/internal/sys/environ"
	"gorun/placement"
)

// keepOwnGPULists makes the GPUs that a batch script lists in its variables hold on the script's own node, although a
// Slurm step would set those variables anew. The lists give way if the line needs more GPUs, and was written for a
// launcher that ignores them.
func (b *builder) keepOwnGPULists() {
	if !b.spec.OnSlurmsNode() || b.spec.Slurm.InStep {
		return
	}
	needed := lists.Sum(b.Request.Apps, func(app placement.App) int {
		return max(app.Ranks, app.Policy.PerNode) * app.Policy.GPUs
	})
	tooShort := func(variable string) bool { return gpu.IsList(variable) && strings.Count(variable, ",")+1 < needed }
	ignored := b.decision.Habits.IgnoresGPULists || known.Dialects.Habits(b.decision.Wording.Dialect).IgnoresGPULists
	if ignored && slices.ContainsFunc(b.Environ, tooShort) {
		return
	}
	for i, p := range b.spec.Programs {
		b.spec.Programs[i].Keep = slices.Concat(p.Keep, lists.Map(lists.Filter(p.Env, gpu.IsVariable), environ.Name))
	}
}
