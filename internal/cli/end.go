package cli

import (
	"context"
	"errors"
	"syscall"
	"time"

	"gorun/internal/output"
	"gorun/internal/sys/exitcode"
	"gorun/internal/sys/process"
)

// A jobError is the bad end of a run, with what bears on how gorun itself must end.
type jobError struct {
	error
	signal   syscall.Signal // the first that asked gorun to end, or 0
	deadline time.Time      // of --timeout, or zero
}

func (e jobError) Unwrap() error { return e.error }

// end prints an error, and returns its exit status.
func (s System) end(err error) (status int) {
	status = exitcode.Of(err)
	job, _ := errors.AsType[jobError](err)
	// A signal to a pipeline also ends gorun's reader, and the failed write may be noticed first.
	if job.signal != 0 && status == exitcode.SignalBase+int(syscall.SIGPIPE) {
		status = exitcode.SignalBase + int(job.signal)
	}

	// A stalled stderr must not keep gorun from obeying Ctrl-Z, a signal or --timeout.
	process.DefaultAction(syscall.SIGTSTP)
	deadline := job.deadline
	if job.signal != 0 {
		deadline = time.Now()
	}
	_ = output.Await(context.Background(), deadline, func() error {
		s.say(err.Error())
		return nil
	})

	// A shell takes any exit to mean that its command has dealt with Ctrl-C, and goes on with its script.
	if job.signal == syscall.SIGINT && status == exitcode.SignalBase+int(syscall.SIGINT) {
		process.DieOf(syscall.SIGINT)
	}
	return status
}
