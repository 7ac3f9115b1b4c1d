package launcher

import (
	"fmt"
	"syscall"
	"time"

	"gorun/internal/phrase"
	"gorun/internal/protocol"
	"gorun/internal/sys/exitcode"
)

// checkpoint is the state of a job whose ranks have had a scheduler's signal to end, and may be saving their work.
// Ranks then exit in any order and any way, and one that has finished must not cut the others short.
type checkpoint struct {
	// inStep says that Slurm sent the signal to the agents' step, as it would to srun's tasks.
	inStep bool
	// spoilt says that the signal is not all that has gone wrong: a node or some output may have been lost.
	spoilt bool
	// broken says that an MPI rank has aborted or crashed, even before the signal was heard of.
	broken   bool
	reminder <-chan time.Time
}

// leaveToScheduler lifts the grace period, even one that began because a rank was the first to die of the signal.
func (c *coordinator) leaveToScheduler() {
	if c.job.Grace == 0 && c.phase == terminating && c.stopped < c.nodes && !c.overdue && !c.broken {
		c.timer = nil
	}
}

func (c *coordinator) untimed() bool { return c.phase == terminating && c.timer == nil }

// remind is for a script that has sent the signal itself, and so has nothing that would go on to kill the job.
func (c *coordinator) remind() {
	if c.untimed() && c.ranks.running() > 0 {
		c.notices.say("waiting for " + phrase.Count(c.ranks.running(), "rank") +
			" to exit, for as long as the scheduler allows; --grace sets a limit")
	}
}

// breakCheckpoint ends ranks that might otherwise wait for a peer until the job's time is up.
func (c *coordinator) breakCheckpoint(cause error) {
	c.broken = !c.job.NoKill
	if c.broken && c.untimed() {
		c.failure, c.spoilt, c.timer = cause, true, time.After(failureGrace)
	}
}

func diedOfAFault(exit protocol.Exited) bool {
	return exitcode.EndedBy(exit.Signal, exit.Code, syscall.SIGABRT) ||
		exitcode.EndedBy(exit.Signal, exit.Code, exitcode.Crashes...)
}

// checkpointResult is the ranks' highest status if each has exited by itself after Slurm's signal, as under srun:
// scripts go on, or submit the next job, by that.
func (c *coordinator) checkpointResult() error {
	if !c.inStep || c.spoilt || c.abandoned || c.overdue || c.cutOff {
		return c.failure
	}
	var worst RankResult
	for _, result := range c.ranks.results {
		if result.ExitCode < 0 {
			return c.failure
		} else if result.ExitCode > worst.ExitCode {
			worst = result
		}
	}
	if worst.ExitCode == 0 {
		return nil
	}
	return &Error{worst.ExitCode, fmt.Sprintf("%v, and %s exited with status %d",
		c.failure, c.ranks.name(worst.Rank), worst.ExitCode)}
}
