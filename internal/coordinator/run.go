package coordinator

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// Run runs a job to its end, and returns nil if every rank exited 0. An *exitcode.Error carries the job's exit status;
// any other error is gorun's own. Cancelling ctx ends the job as SIGTERM does. A cluster runs one job.
func (c *Cluster) Run(ctx context.Context, job Job) error {
	coordinator, err := c.prepare(ctx, job)
	if err != nil {
		return err
	}
	defer c.close()
	return coordinator.run(ctx)
}

// Start is like Run, but returns once every rank has started. If they cannot, it returns Run's error, and nothing is
// left to wait for.
func (c *Cluster) Start(ctx context.Context, job Job) (*Execution, error) {
	coordinator, err := c.prepare(ctx, job)
	if err != nil {
		return nil, err
	}
	return c.start(ctx, coordinator)
}

func (c *Cluster) start(ctx context.Context, coordinator *coordinator) (*Execution, error) {
	e := &Execution{done: make(chan struct{})}
	go func() {
		defer close(e.done)
		defer c.close()
		e.err = coordinator.run(ctx)
		e.results = coordinator.ranks.results
	}()
	select {
	case <-coordinator.allStarted:
	case <-e.done:
		if coordinator.started < coordinator.ranks.firstSpawned {
			return nil, e.err
		}
	}
	return e, nil
}

// An Execution is a job that has started.
type Execution struct {
	done    chan struct{}
	results []RankResult
	err     error
}

// Wait returns a result for each rank, spawned ones included, and the error that Run would. It may be called again.
func (e *Execution) Wait() ([]RankResult, error) {
	<-e.done
	return slices.Clone(e.results), e.err
}

// prepare sends a job to the agents. Once it has succeeded, the caller closes the cluster.
func (c *Cluster) prepare(ctx context.Context, job Job) (*coordinator, error) {
	err := cmp.Or(job.checkStdin(), context.Cause(ctx), job.resolveDirs())
	if err == nil && c.used.Swap(true) {
		err = errUsed
	}
	if err != nil {
		return nil, errors.Join(err, job.Output.Close())
	}
	prepare := job.describe(c.hosts)
	prepare.Absent = c.absent
	job.UniverseSize = prepare.World.Universe
	c.inbox.output.Store(job.Output)
	c.agents.Broadcast(prepare)
	return newCoordinator(job, c.agents, c.inbox), nil
}
