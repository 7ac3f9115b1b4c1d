package agent

import (
	"syscall"
	"time"

	"gorun/internal/observe/stack/unwind"
	"gorun/internal/sys/signals"
)

// This file gives the ranks of a Slurm step the signals that srun's tasks would get, once each.
//
// Depending on the site's ProctrackType, Slurm signals only the agent, or every process of the step. The clean-up
// process is a child as the ranks are, and so shows which. The coordinator may be passing on the same signal.

// settleTime is how long Slurm has to go round the processes.
const settleTime = 100 * time.Millisecond

// sameRequest is the time within which Slurm's signal and the coordinator's may be one request to end.
const sameRequest = time.Second

// relay is the state of passing signals on inside a Slurm step.
type relay struct {
	// held has the signals that wait for settled, and whether Slurm sent each.
	held    map[syscall.Signal]bool
	settled <-chan time.Time
	// delivered has when each signal last asked the ranks to end. Many programs give up a checkpoint at a second one.
	delivered map[syscall.Signal]time.Time
	// endedBy is set once Slurm has asked the step to end. Slurm kills it when its time is up.
	endedBy syscall.Signal
	// owed is such a signal that only the ranks' first processes have had.
	owed syscall.Signal
	// orphaned fires a while after the coordinator has gone, or should have acted.
	orphaned <-chan time.Time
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

// onStepSignal does not count on the coordinator: a batch script that dies of the signal takes that along.
func (j *job) onStepSignal(sig syscall.Signal) {
	if signals.Ends(sig) {
		j.endedBy, j.finishing = sig, true
		j.beginTerminating()
		j.group.Signal(0) // from now on, the program behind a wrapper that dies is waited for
	}
	if sig == syscall.SIGTERM && j.holdsSIGTERM && j.delivered[sig].IsZero() { // the coordinator takes stacks first
		j.orphaned = time.After(unwind.Limit + j.cancelLag())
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
		echo := again && !bySlurm && sig == j.endedBy // which may come any time later
		switch {
		case echo || time.Since(last) < sameRequest:
			continue
		case bySlurm && j.cleanup.WasSent(sig):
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

// signalOrphans is for the program of a wrapper that has ended without passing Slurm's signal on.
func (j *job) signalOrphans(leader int) {
	if j.owed != 0 {
		_ = syscall.Kill(-leader, j.owed) // most ranks leave none
	}
}

// cancelLag returns how much sooner than this node the coordinator may be hit by a job's cancellation.
func (j *job) cancelLag() time.Duration {
	if j.inStep() && j.running > 0 {
		return sameRequest
	}
	return 0
}

// onOrphaned lets ranks that Slurm is ending finish their checkpoint.
func (j *job) onOrphaned() {
	if j.endedBy == 0 {
		j.kill()
	} else {
		j.signal(j.endedBy)
	}
}
