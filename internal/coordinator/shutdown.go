package coordinator

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"syscall"
	"time"

	"gorun/internal/phrase"
	"gorun/internal/protocol"
	"gorun/internal/settings"
	"gorun/internal/sys/exitcode"
	"gorun/internal/sys/signals"
	"gorun/placement"
)

// This file takes a job from running to over.

const (
	// A job that has failed has less to save, and should not hold its nodes.
	defaultGrace, failureGrace = settings.DefaultGrace, 2 * time.Second
	// linger is how long to wait for what should be over: the ranks' children once the ranks have
	// exited, and the output of an interrupted job once it has been killed.
	linger = 500 * time.Millisecond
	// readerGrace is how long the reader of a job that has timed out may pause.
	readerGrace = time.Second
	// duplicateSignal is the time within which a second SIGTERM or SIGHUP is the same request: timeout(1),
	// shells and schedulers signal both a process and its group.
	duplicateSignal = 200 * time.Millisecond
)

// demands are the caller's ways to end a job, and which of them have been used.
type demands struct {
	signals   <-chan os.Signal
	cancelled <-chan struct{}
	timeout   <-chan time.Time

	interruptedAt time.Time // of the first signal or cancellation
	timedOut      bool
}

func (d *demands) interrupted() bool { return !d.interruptedAt.IsZero() }

// hurried reports whether the job must end even if nobody reads its output.
func (d *demands) hurried() bool { return d.interrupted() || d.timedOut }

func (c *coordinator) onSignal(received os.Signal) {
	sig, ok := received.(syscall.Signal)
	switch {
	case received == nil:
		c.signals = nil // the channel was closed
	case !ok:
	case sig == syscall.SIGTSTP:
		c.suspension.begin(c.agents, c.nodes)
	case sig == syscall.SIGCONT:
		c.suspension.cancel()
		c.agents.Broadcast(protocol.Signal{Number: sig})
	case !signals.Ends(sig):
		c.agents.Broadcast(protocol.Signal{Number: sig})
	case sig != syscall.SIGINT && time.Since(c.interruptedAt) <= duplicateSignal:
	case sig != syscall.SIGINT && c.phase == checkpointing: // schedulers warn with one signal, and go on to SIGTERM
		c.agents.Broadcast(protocol.Signal{Number: sig, Ends: true})
	default:
		c.interrupt(signalError("the job was ended by", sig), sig)
		if c.job.SchedulerKills {
			c.leaveToScheduler()
			if c.phase == checkpointing {
				c.setDeadline(defaultGrace)
			}
		}
	}
}

func (c *coordinator) onAgentSignalled(node placement.NodeID, event protocol.Signalled) {
	if !c.interrupted() { // a scheduler signals every agent
		c.interrupt(agentSignalled(c.ranks.host(node), event), event.Number)
	}
	if event.InStep {
		c.outcome.signalStep()
	}
	if c.job.SchedulerKills || event.InStep {
		c.leaveToScheduler()
	}
}

func (c *coordinator) onCancelled(ctx context.Context) {
	c.cancelled = nil
	c.interrupt(context.Cause(ctx), syscall.SIGTERM)
}

// onTimeout also hurries a job whose ranks have exited, and that only waits for its output to be read.
func (c *coordinator) onTimeout() {
	c.timedOut = true
	c.outcome.spoil()
	if failure := c.ranks.timedOut(c.job.Timeout); failure != nil {
		c.outcome.fail(failure)
		c.end(syscall.SIGTERM, defaultGrace)
	}
	c.limitCheckpoint(defaultGrace)
	c.timeReader()
}

// fail ends the job, unless err is nil.
func (c *coordinator) fail(err error) {
	if err != nil {
		c.outcome.fail(err)
		c.end(syscall.SIGTERM, failureGrace)
	}
}

// interrupt ends the job at the caller's wish. If that was asked before, it does not wait for the deadline.
func (c *coordinator) interrupt(cause error, sig syscall.Signal) {
	switch {
	case !c.interrupted():
		c.interruptedAt = time.Now()
		c.outcome.interrupt(cause)
		c.end(sig, defaultGrace)
		c.timeReader()
	case c.phase == checkpointing:
		c.killStragglers()
	default:
		c.onDeadline()
	}
}

// end tells the ranks to exit, unless the job is ending already.
func (c *coordinator) end(sig syscall.Signal, grace time.Duration) {
	switch c.phase {
	case preparing:
		c.kill()
	case running:
		slog.Debug("telling the ranks to exit", "signal", int(sig), "reason", c.outcome.cause)
		if c.job.Grace != nil {
			grace = *c.job.Grace
		}
		c.enter(terminating)
		c.setDeadline(grace)
		c.suspension.cancel()
		c.reportHangThen(sig, grace, func() {
			c.agents.Broadcast(protocol.Signal{Number: sig, Ends: true})
			c.agents.Broadcast(protocol.Signal{Number: syscall.SIGCONT}) // a stopped rank could not act on it
		})
	case terminating, checkpointing, killed, over:
	}
}

// leaveToScheduler lifts the default grace period, even one that began because a rank was the first to die of the
// scheduler's signal. Ranks then exit in any order and any way, and one that has finished must not cut others short.
func (c *coordinator) leaveToScheduler() {
	canFinish := c.stopped < c.nodes && !c.timedOut && !c.peersMayHang()
	if c.phase == terminating && c.job.Grace == nil && canFinish {
		c.enter(checkpointing)
	}
}

// peersMayHang reports whether ranks could wait for a dead peer until the job's time is up.
func (c *coordinator) peersMayHang() bool { return c.ranks.mpiBroken && !c.job.NoKill }

// limitCheckpoint takes back from the scheduler the timing of a job that is checkpointing.
func (c *coordinator) limitCheckpoint(grace time.Duration) {
	if c.phase == checkpointing {
		c.enter(terminating)
		c.setDeadline(grace)
	}
}

// remindOfCheckpoint is for a script that has sent the signal itself, so that nothing will go on to kill the job.
func (c *coordinator) remindOfCheckpoint() {
	if c.ranks.running() > 0 {
		c.user.Say("waiting for " + phrase.Count(c.ranks.running(), "rank") +
			" to exit, for as long as the scheduler allows; --grace sets a limit")
	}
}

func (c *coordinator) killStragglers() {
	c.kill()
	if n := c.ranks.running(); n > 0 {
		c.user.Say(fmt.Sprintf("killing %d of %d ranks, which did not exit when told to; --grace sets their time",
			n, c.ranks.size()))
	}
}

func (c *coordinator) kill() {
	slog.Debug("killing what is left of the job")
	c.enter(killed)
	c.agents.Broadcast(protocol.Kill{})
	c.timeReader()
}

// timeReader gives the reader of a killed job's output a new deadline.
func (c *coordinator) timeReader() {
	if c.phase != killed {
		return
	}
	c.writesAtLastLook = c.job.Output.Writes()
	if c.timedOut && !c.interrupted() {
		c.setDeadline(readerGrace)
	} else {
		c.setDeadline(linger)
	}
}

// giveUpOnOutput ends a hurried job of which nothing but unread output is left. After a timeout, a reader that is
// merely slow gets all the output.
func (c *coordinator) giveUpOnOutput() {
	switch {
	case !c.hurried() || c.stopped < c.nodes:
	case !c.interrupted() && c.job.Output.Writes() > c.writesAtLastLook:
		c.timeReader()
	default:
		c.user.Say("dropped the end of the job's output, since nothing reads it")
		c.outcome.fail(statusError(exitcode.TimedOut,
			"the job timed out after %v, with output still unread", c.job.Timeout))
		c.enter(over)
	}
}

// finishIfIdle lets the agents go once no rank is left.
func (c *coordinator) finishIfIdle() {
	if c.ranks.running() > 0 || c.finished() {
		return
	}
	c.ranksEnded = time.Now()
	c.agents.Broadcast(protocol.Finish{})
	if c.phase == running { // in a later phase, a program whose wrapper has died keeps its full grace
		c.setDeadline(linger)
	}
}

func (c *coordinator) finished() bool { return !c.ranksEnded.IsZero() }

func (c *coordinator) onStopped(node placement.NodeID, stopped protocol.Stopped) {
	c.stacks.Forget(node)
	c.ranks.forget(node)
	c.finishIfIdle()
	if stopped.CutOff {
		c.cutOff++
		c.outcome.spoil()
	}
	if c.stopped++; c.stopped == c.nodes {
		if c.cutOff > 0 && !c.outcome.hasCause() {
			c.user.warn("killed the ranks' background processes, which still held their output open")
		}
		c.limitCheckpoint(defaultGrace) // only the reader of the output is left
	}
	c.timeReader()
}
