package cluster

import (
	"context"
	"errors"
	"fmt"

	"gorun/internal/coordinator"
	"gorun/internal/hostlist"
	"gorun/internal/phrase"
	"gorun/internal/rank/program"
	"gorun/internal/spec"
)

// startDistinctAgents starts one agent on each machine. If some hosts turn out to be one machine, it merges them
// in the job and starts over, so that nothing later, a spawn included, can take the machine for two.
func (p *Planner) startDistinctAgents(
	ctx context.Context, job *spec.Spec, programs []program.Program,
) (*coordinator.Cluster, error) {
	for {
		cluster, err := p.startAgents(ctx, job, programs)
		aliases, found := errors.AsType[*hostlist.AliasError](err)
		if !found {
			return cluster, err
		}
		job.MergeHosts(aliases.Groups)
		p.merges = append(p.merges, aliases.Groups)
	}
}

// mergeKnownAliases gives another job for the same hosts the merges that were found.
func (p *Planner) mergeKnownAliases(job *spec.Spec) {
	for _, groups := range p.merges {
		job.MergeHosts(groups)
	}
}

func (p *Planner) aliasAdvice() (advice []string) {
	for _, groups := range p.merges {
		for _, names := range groups {
			advice = append(advice, fmt.Sprintf("%s are one machine, so they count as the one host %s",
				phrase.List(names), names[0]))
		}
	}
	return advice
}
