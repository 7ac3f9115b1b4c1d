package cluster

import (
	"context"
	"errors"
	"fmt"

	"gorun/internal/coordinator"
	"gorun/internal/hostlist"
	"gorun/internal/spec"
)

// connectByStarter turns to ssh if the scheduler starts no agents. A site may have set it up not to, as with
// Grid Engine's control_slaves, and nothing in a job's environment shows that.
func (p *Planner) connectByStarter(
	ctx context.Context, job *spec.Spec, remote coordinator.Remote,
) (*coordinator.Cluster, error) {
	remote.Starter = job.Starter
	cluster, refusal := p.connect(ctx, remote)
	_, aliased := errors.AsType[*hostlist.AliasError](refusal)
	if refusal == nil || aliased || job.StarterNamed || ctx.Err() != nil {
		return cluster, refusal
	}
	job.Warnings = append(job.Warnings, fmt.Sprintf("%s failed, so the ranks run over ssh, outside the scheduler's "+
		"limits and accounting; --launcher ssh goes there directly: %v", job.Starter, refusal))
	job.Starter, remote.Starter = "", ""
	cluster, err := p.connect(ctx, remote)
	if err != nil {
		return nil, fmt.Errorf("%w\nssh failed too: %w", refusal, err)
	}
	return cluster, nil
}
