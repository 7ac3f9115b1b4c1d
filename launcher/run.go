package launcher

import (
	"context"
	"errors"
	"syscall"

	"gorun/internal/coordinator"
	"gorun/internal/lists"
	"gorun/internal/sys/exitcode"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// Run runs a job to its end, and returns nil if every rank exited 0. An [*Error] carries the
// job's exit status; any other error is the launcher's own. Cancelling ctx ends the job as
// SIGTERM does. A cluster runs one job.
func (c *Cluster) Run(ctx context.Context, job Job) error {
	opened, err := job.open(ctx, c.Nodes())
	if err != nil {
		return err
	}
	return public(c.nodes.Run(ctx, opened))
}

// Start is like [Cluster.Run], but returns once every rank has started. If they cannot start, it returns
// Run's error, and nothing is left to wait for.
func (c *Cluster) Start(ctx context.Context, job Job) (*Execution, error) {
	opened, err := job.open(ctx, c.Nodes())
	if err != nil {
		return nil, err
	}
	running, err := c.nodes.Start(ctx, opened)
	if err != nil {
		return nil, public(err)
	}
	return &Execution{running}, nil
}

// An Execution is a job that has started.
type Execution struct{ running *coordinator.Execution }

// Wait waits until the job has ended and its output is written. It returns a result for each rank,
// in order and spawned ones included, and the error that [Cluster.Run] would. It may be called again.
func (e *Execution) Wait() ([]RankResult, error) {
	results, err := e.running.Wait()
	return lists.Map(results, func(r coordinator.RankResult) RankResult { return RankResult(r) }), public(err)
}

// A RankResult says where a rank ran and how it ended.
type RankResult struct {
	Rank placement.RankID
	Host string // as in the plan
	PID  int    // on that host
	// Mask is the one that the rank started with, as read from the kernel.
	Mask cpuset.CPUs
	// ExitCode is -1 if a signal ended the rank, or if its host was lost.
	ExitCode int
	// Signal is the one that ended the rank, or 0.
	Signal syscall.Signal
}

// An Error is the end of a job for a reason that has an exit status of its own.
type Error struct {
	// Status is never 0. It is a rank's own, the code of MPI_Abort, 128 plus a signal, 123 for a misplaced
	// thread, 124 for a timeout, 126 for a program that is not executable, or 127 for a missing one.
	Status int
	// Message names the cause and, if a rank is to blame, the rank and its host. Further lines,
	// which start with a tab, explain a crash.
	Message string
}

func (e *Error) Error() string { return e.Message }

// public turns an error that has an exit status into an *Error.
func public(err error) error {
	if failure, ok := errors.AsType[*exitcode.Error](err); ok {
		return &Error{Status: failure.Status, Message: err.Error()}
	}
	return err
}
