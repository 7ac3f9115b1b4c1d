package launcher

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"syscall"
	"time"

	"gorun/internal/protocol"
	"gorun/internal/sys/exitcode"
	"gorun/internal/sys/signals"
	"gorun/placement"
)

// phase is how far a job has come. It only ever advances.
type phase uint8

const (
	preparing phase = iota
	running
	terminating // the ranks were told to exit
	killed
)

// shutdown is the state of the part of the coordinator that stops and ends ranks.
type shutdown struct {
	phase         phase
	failure       error     // the first thing that went wrong
	interruptedAt time.Time // when the caller asked for the job to end
	overdue       bool      // Job.Timeout has passed
	abandoned     bool      // the job ends although output is lost
	cutOff        bool      // some process was killed that could still have written
	finishing     bool      // every rank has exited
	lostOne       bool
	// timer calls escalate.
	timer <-chan time.Time
	// writes is the count of the output's writes when the timer was set.
	writes uint64

	stopped int // count of agents

	// The caller's ways to end the job.
	signals   <-chan os.Signal
	cancelled <-chan struct{}
	timeout   <-chan time.Time
}

const (
	// A broken job has less to save, and should not hold its nodes.
	defaultGrace, failureGrace = 5 * time.Second, 2 * time.Second
	// linger is how long to wait for what should be over: the ranks' children once the ranks have
	// exited, and the output of an interrupted job once it has been killed.
	linger = 500 * time.Millisecond
	// readerGrace is how long the reader of a job that has timed out may pause.
	readerGrace = time.Second
	// duplicateSignal is the time within which a second SIGTERM or SIGHUP is the same request: timeout(1),
	// shells and schedulers signal both a process and its group.
	duplicateSignal = 200 * time.Millisecond
)

func (c *coordinator) onSignal(received os.Signal) {
	sig, ok := received.(syscall.Signal)
	switch {
	case received == nil:
		c.signals = nil // it was closed
	case !ok:
	case sig == syscall.SIGTSTP:
		c.suspend()
	case sig == syscall.SIGCONT:
		c.suspendBy = nil
		c.agents.Broadcast(protocol.Signal{Number: sig})
	case !signals.Ends(sig):
		c.agents.Broadcast(protocol.Signal{Number: sig})
	case sig != syscall.SIGINT && time.Since(c.interruptedAt) <= duplicateSignal:
	case sig != syscall.SIGINT && c.untimed(): // schedulers warn with one signal, and go on to SIGTERM
		c.agents.Broadcast(protocol.Signal{Number: sig, Ends: true})
	default:
		c.interrupt(signalError("the job was ended by", sig), sig)
		if c.job.SchedulerKills {
			c.leaveToScheduler()
			c.reminder = time.After(defaultGrace)
		}
	}
}

func (c *coordinator) onAgentSignalled(node placement.NodeID, event protocol.Signalled) {
	if !c.interrupted() { // a scheduler signals every agent
		c.interrupt(agentSignalled(c.ranks.host(node), event), event.Number)
	}
	c.inStep = c.inStep || event.InStep
	if c.job.SchedulerKills || event.InStep {
		c.leaveToScheduler()
	}
}

func (c *coordinator) onCancelled(ctx context.Context) {
	c.cancelled = nil
	c.interrupt(context.Cause(ctx), syscall.SIGTERM)
}

// onTimeout also ends a job that only waits for its output to be read.
func (c *coordinator) onTimeout() {
	c.overdue = true
	c.failWithin(defaultGrace, c.ranks.timedOut(c.job.Timeout))
	switch {
	case c.phase == killed:
		c.waitForReader()
	case c.untimed():
		c.timer = time.After(defaultGrace)
	}
}

// fail ends the job if err is its first failure. Later ones are mostly of our own making.
func (c *coordinator) fail(err error) { c.failWithin(failureGrace, err) }

func (c *coordinator) failWithin(usualGrace time.Duration, err error) {
	c.spoilt = c.spoilt || err != nil
	if err != nil && c.failure == nil {
		c.failure = err
		c.end(syscall.SIGTERM, usualGrace)
	}
}

func (c *coordinator) interrupted() bool { return !c.interruptedAt.IsZero() }

// hurried reports whether the job must end even if nobody reads its output.
func (c *coordinator) hurried() bool { return c.interrupted() || c.overdue }

// interrupt ends the job at the caller's wish, or hurries it if that was asked before.
func (c *coordinator) interrupt(cause error, sig syscall.Signal) {
	if c.interrupted() {
		c.escalate()
		return
	}
	c.interruptedAt = time.Now()
	if c.failure == nil {
		c.failure = cause
	}
	c.end(sig, defaultGrace)
	if c.phase == killed {
		c.waitForReader()
	}
}

// end asks the ranks to exit, unless that was done already.
func (c *coordinator) end(sig syscall.Signal, usualGrace time.Duration) {
	switch c.phase {
	case preparing:
		c.kill()
	case running:
		slog.Debug("telling the ranks to exit", "signal", int(sig), "reason", c.failure)
		c.phase, c.suspendBy = terminating, nil
		grace := cmp.Or(c.job.Grace, usualGrace)
		c.timer = time.After(grace)
		c.explainThen(sig, grace, func() {
			c.agents.Broadcast(protocol.Signal{Number: sig, Ends: true})
			c.agents.Broadcast(protocol.Signal{Number: syscall.SIGCONT}) // a stopped rank could not act on it
		})
	case terminating, killed:
	}
}

// escalate takes the next step against a job that is slow to end.
func (c *coordinator) escalate() {
	if c.phase == killed {
		c.giveUpOnOutput()
		return
	}
	c.kill()
	c.waitForReader()
	if n := c.ranks.running(); n > 0 {
		c.notices.say(fmt.Sprintf("killing %d of %d ranks, which did not exit when told to; --grace sets their time",
			n, len(c.job.Plan.Ranks)))
	}
}

func (c *coordinator) waitForReader() {
	c.writes = c.output.writes.Load()
	c.timer = time.After(linger)
	if c.overdue && !c.interrupted() {
		c.timer = time.After(readerGrace)
	}
}

// giveUpOnOutput ends a hurried job of which nothing else is left. After a timeout, a reader that
// is merely slow gets all the output.
func (c *coordinator) giveUpOnOutput() {
	switch {
	case !c.hurried() || c.stopped < c.nodes:
	case !c.interrupted() && c.output.writes.Load() > c.writes:
		c.waitForReader()
	default:
		c.abandoned = true
		c.notices.say("dropped the end of the job's output, since nothing reads it")
		c.failure = cmp.Or[error](c.failure, &Error{
			exitcode.TimedOut, fmt.Sprintf("the job timed out after %v, with output still unread", c.job.Timeout),
		})
	}
}

// finishIfIdle lets the agents go once no rank is left.
func (c *coordinator) finishIfIdle() {
	if c.ranks.running() > 0 || c.finishing {
		return
	}
	c.finishing, c.ranksEnded = true, time.Now()
	c.agents.Broadcast(protocol.Finish{})
	if c.phase == running { // or a program whose wrapper has died keeps its full grace
		c.timer = time.After(linger)
	}
}

// onLost reports the loss even after another failure, which it may well have caused.
func (c *coordinator) onLost(node placement.NodeID, loss error) {
	if c.surviveLoss(node, loss) {
		c.lostOne = true
		return
	}
	if c.failure != nil && !c.interrupted() && !c.lostOne {
		c.notices.say(loss.Error())
	}
	c.lostOne = true
	c.fail(loss)
}

func (c *coordinator) onStopped(node placement.NodeID, stopped protocol.Stopped) {
	c.ranks.forget(node)
	c.finishIfIdle()
	c.cutOff = c.cutOff || stopped.CutOff
	c.stopped++
	if c.stopped == c.nodes && c.cutOff && c.failure == nil {
		c.notices.warn("killed the ranks' background processes, which still held their output open")
	}
	switch {
	case c.phase == killed:
		c.waitForReader()
	case c.untimed() && c.stopped == c.nodes: // only the reader of the output is left
		c.timer = time.After(defaultGrace)
	}
}

func (c *coordinator) kill() {
	slog.Debug("killing what is left of the job")
	c.phase = killed
	c.agents.Broadcast(protocol.Kill{})
}
