package launcher

import (
	"cmp"
	"context"
	"slices"
	"syscall"

	"gorun/placement"
	"gorun/placement/cpuset"
)

// Run runs a job to its end, and returns nil if every rank exited 0. An *Error carries the
// job's exit status; any other error is the launcher's own. Cancelling ctx ends the job as
// SIGTERM does. A cluster runs one job.
func (c *Cluster) Run(ctx context.Context, job Job) error {
	coordinator, err := c.prepare(ctx, job)
	if err != nil {
		return err
	}
	defer c.close()
	return coordinator.run(ctx)
}

// Start is like [Cluster.Run], but returns once every rank has started. If they cannot, it returns
// Run's error, and nothing is left to wait for.
func (c *Cluster) Start(ctx context.Context, job Job) (*Execution, error) {
	coordinator, err := c.prepare(ctx, job)
	if err != nil {
		return nil, err
	}
	return c.start(ctx, coordinator)
}

func (c *Cluster) start(ctx context.Context, coordinator *coordinator) (*Execution, error) {
	e := &Execution{done: make(chan struct{})}
	started := make(chan struct{})
	coordinator.allStarted = func() { close(started) }
	go func() {
		defer close(e.done)
		defer c.close()
		e.err = coordinator.run(ctx)
		e.results = coordinator.ranks.results
	}()
	select {
	case <-started:
	case <-e.done:
		if coordinator.started < coordinator.planned {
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

// Wait waits until the job has ended and its output is written. It returns a result for each rank,
// in order and spawned ones included, and the error that [Cluster.Run] would. It may be called again.
func (e *Execution) Wait() ([]RankResult, error) {
	<-e.done
	return slices.Clone(e.results), e.err
}

// A RankResult says where a rank ran and how it ended.
type RankResult struct {
	Rank placement.RankID
	Host string // as in the plan
	PID  int    // on that host
	// Mask is the one that it started with, as read from the kernel.
	Mask cpuset.CPUs
	// ExitCode is -1 if a signal ended the rank, or if its host was lost.
	ExitCode int
	// Signal is the one that ended it, or 0.
	Signal syscall.Signal
}

// prepare sends a job to the agents. Once it has succeeded, the caller closes the cluster.
func (c *Cluster) prepare(ctx context.Context, job Job) (*coordinator, error) {
	if err := cmp.Or(job.check(c.nodes), context.Cause(ctx)); err != nil {
		return nil, err
	}
	if c.used.Swap(true) {
		return nil, errUsed
	}
	prepare, err := job.describe(c.hosts)
	var output *output
	if err == nil {
		output, err = newOutput(&job)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	job.UniverseSize = prepare.World.Universe
	c.inbox.output.Store(output)
	c.agents.Broadcast(prepare)
	return newCoordinator(job, c.agents, c.inbox), nil
}
