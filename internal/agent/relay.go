package agent

import (
	"syscall"
	"time"

	"gorun/internal/observe"
	"gorun/internal/sys/signals"
)

// This file gives the ranks of a Slurm step the signals that srun's tasks would get, once each.
//
// Depending on the site's ProctrackType, Slurm signals only the agent, or every process of the step. The clean-up
// process is the agent's child, as the ranks are, so if it has had a signal then they have had it too. The
// coordinator may be passing on the same signal.

// settleTime is how long Slurm is given to signal every process of the step.
const settleTime = 100 * time.Millisecond

// sameRequest is the time within which Slurm's signal and the coordinator's may be one request to end.
const sameRequest = time.Second

// relay is the state of passing signals on inside a Slurm step.
type relay struct {
	// holdsSIGTERM says that the coordinator wants to question the observers before the ranks get Slurm's SIGTERM.
	holdsSIGTERM bool
	// held has the signals that are kept back until settled fires, and says of each whether Slurm sent it.
	held    map[syscall.Signal]bool
	settled <-chan time.Time
	// delivered has the time at which each signal last asked the ranks to end. Many programs give up their checkpoint
	// if the signal comes a second time.
	delivered map[syscall.Signal]time.Time
	// endedBy is the signal by which Slurm has asked the step to end, or 0. Slurm itself kills the step later.
	endedBy syscall.Signal
	// owed is a signal to end that only the ranks' first processes have had, and not their children.
	owed syscall.Signal
	// orphaned fires a while after the coordinator has gone, or after it should have passed a held SIGTERM on.
	orphaned <-chan time.Time
}

func newRelay(holdsSIGTERM bool) relay {
	return relay{holdsSIGTERM: holdsSIGTERM, held: map[syscall.Signal]bool{}, delivered: map[syscall.Signal]time.Time{}}
}

func (j *job) inStep() bool { return j.StepSignals != nil }

// signal passes on a signal of the coordinator's.
func (j *job) signal(sig syscall.Signal) {
	if j.inStep() && sig != syscall.SIGCONT {
		j.hold(sig, false)
	} else {
		j.group.Signal(sig)
	}
}

// onStepSignal takes a signal that the agent has had from Slurm. It does not count on the coordinator to act, because
// a batch script that dies of the signal takes the coordinator with it.
func (j *job) onStepSignal(sig syscall.Signal) {
	if signals.Ends(sig) {
		j.endedBy, j.dismissed = sig, true
		j.group.NoteSignalled() // first, so that the program behind a wrapper that dies meanwhile is waited for
		j.beginTerminating()
	}
	if sig == syscall.SIGTERM && j.holdsSIGTERM && j.delivered[sig].IsZero() { // the coordinator will pass it on
		j.orphaned = time.After(observe.LongestAnswer + j.cancelLag())
	} else {
		j.hold(sig, true)
	}
}

func (j *job) hold(sig syscall.Signal, bySlurm bool) {
	if len(j.held) == 0 {
		j.settled = time.After(settleTime)
	}
	j.held[sig] = j.held[sig] || bySlurm
}

func (j *job) deliverHeld() {
	for sig, bySlurm := range j.held {
		last, again := j.delivered[sig]
		echo := again && !bySlurm && sig == j.endedBy // the coordinator's copy of Slurm's signal, however late
		switch {
		case echo || time.Since(last) < sameRequest:
			continue
		case bySlurm && j.cleanup.WasSent(sig): // Slurm has signalled the ranks itself
		case bySlurm: // a wrapper with a trap decides what its children get
			j.group.SignalLeaders(sig)
			if signals.Ends(sig) {
				j.owed = sig
			}
		default:
			j.group.Signal(sig)
		}
		if signals.Ends(sig) {
			j.delivered[sig] = time.Now()
		}
	}
	clear(j.held)
}

// signalOrphans gives the owed signal to the program of a wrapper that has ended without passing it on.
func (j *job) signalOrphans(leader int) {
	if j.owed != 0 {
		_ = syscall.Kill(-leader, j.owed) // most ranks leave no orphan
	}
}

// cancelLag returns how much sooner than this node the coordinator may be hit by a job's cancellation.
func (j *job) cancelLag() time.Duration {
	if j.inStep() && len(j.running) > 0 {
		return sameRequest
	}
	return 0
}

// onOrphaned kills the ranks, since the coordinator is gone. But if Slurm is ending them, they only get its signal,
// so that they can finish their checkpoint.
func (j *job) onOrphaned() {
	if j.endedBy == 0 {
		j.kill()
	} else {
		j.signal(j.endedBy)
	}
}
