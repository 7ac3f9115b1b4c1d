package coordinator

import (
	"cmp"
	"errors"

	"gorun/internal/sys/exitcode"
)

// An outcome gathers what has gone wrong with a job, and is the one place that decides how the job has ended.
//
// The first cause stands, since later ones are mostly of our own making. The methods name the exceptions.
type outcome struct {
	cause error
	// causeIsAbort says that the cause is an MPI_Abort, which a crash that has yet to be heard of may explain.
	causeIsAbort bool

	// stepSignalled says that Slurm has signalled the agents' step, as it would signal srun's tasks.
	stepSignalled bool
	// unclean says that more has happened than a signal: a failure, a timeout, or the loss of a node or of output.
	unclean bool

	// Under --no-kill, the ranks that the job has gone on without, and the first survivor that exited badly.
	deaths                      int
	firstDeath, survivorFailure error
	// statuses is, under settings.CombineBits, the OR of the statuses of the ranks that exited in good order.
	statuses int
}

func (o *outcome) hasCause() bool { return o.cause != nil }

// interrupt records the caller's or a scheduler's wish that the job end.
func (o *outcome) interrupt(cause error) { o.cause = cmp.Or(o.cause, cause) }

// fail records something that the job cannot go on after.
func (o *outcome) fail(cause error) { o.cause, o.unclean = cmp.Or(o.cause, cause), true }

// spoil records a timeout or a killed process that is no failure in itself, but may have cost the job some work.
func (o *outcome) spoil() { o.unclean = true }

// signalStep records that the signal which interrupted the job was Slurm's, to the agents' step.
func (o *outcome) signalStep() { o.stepSignalled = true }

// abort records a call of MPI_Abort that a crash may yet take the blame for.
func (o *outcome) abort(cause error) {
	o.causeIsAbort = o.causeIsAbort || o.cause == nil
	o.fail(cause)
}

// replaceAbort blames a crash in place of an MPI_Abort, and reports whether there was one. A dying process closes its
// sockets before its agent can collect it, so a peer's MPI library may well abort and be heard first. The order
// cannot be proved, so the message keeps the abort.
func (o *outcome) replaceAbort(crash *exitcode.Error) bool {
	if !o.causeIsAbort {
		return false
	}
	crash.Message += indented("at about the same time, " + o.cause.Error())
	o.cause, o.causeIsAbort = crash, false
	return true
}

// breakCheckpoint blames an abort or a crash in place of the signal that began a checkpoint.
func (o *outcome) breakCheckpoint(cause error) { o.cause, o.unclean = cause, true }

// tolerate records the death of so many ranks, after which the job goes on.
func (o *outcome) tolerate(cause error, ranks int) {
	o.deaths += ranks
	o.firstDeath = cmp.Or(o.firstDeath, cause)
}

// tolerateExit records a rank that has exited in good order, but with a status other than 0.
func (o *outcome) tolerateExit(cause error) { o.survivorFailure = cmp.Or(o.survivorFailure, cause) }

// addStatus records the same of a job that awaits all its ranks.
func (o *outcome) addStatus(status int) { o.statuses |= status }

// blames reports whether err is the cause.
func (o *outcome) blames(err error) bool { return errors.Is(o.cause, err) }

// decide returns the error of a job that is over, or nil for success. closing is the error, if any, of the job's
// very last writes, and verdict an observer's objection to a job that has otherwise succeeded.
func (o *outcome) decide(ranks *rankTable, closing, verdict error) error {
	cause := o.cause
	// Under srun, ranks that all exit by themselves after Slurm's signal give the job their highest status.
	// Scripts go on, or submit the next job, by that status.
	if worst, allExited := ranks.worstExit(); o.stepSignalled && !o.unclean && allExited {
		cause = nil
		if worst.ExitCode != 0 {
			cause = statusError(worst.ExitCode, "%v, and %s exited with status %d",
				o.cause, ranks.Name(worst.Rank), worst.ExitCode)
		}
	}
	tolerated := o.survivorFailure
	if o.deaths == ranks.size() {
		tolerated = o.firstDeath
	} else if o.statuses != 0 {
		tolerated = &exitcode.Error{Status: o.statuses}
	}
	return cmp.Or(cause, tolerated, closing, verdict)
}
