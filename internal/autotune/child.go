package autotune

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"gorun/internal/autotune/search"
	"gorun/internal/phrase"
	"gorun/internal/sys/exitcode"
)

const (
	// shutdownWait is how long a run may take to end, beyond any --grace, before it is killed.
	shutdownWait = 20 * time.Second
	// signalLag is how much sooner than this process a run may get a signal that a terminal or scheduler sends both.
	signalLag = 300 * time.Millisecond
)

// A result is how a run went.
type result struct {
	search.Run
	// failure and status are set unless the run was measured.
	failure string
	status  int
	// A run that was interrupted or suspended says nothing about its layout.
	interrupted, suspended bool
	// crowded says that another job held some of the run's CPUs or GPUs.
	crowded bool
}

// try runs a candidate as a gorun of its own, so that the figure is that of the command that the user will be given.
func (e *Experiment) try(ctx context.Context, c *candidate, step search.Step, in *input, path string) (result, error) {
	r := result{Run: search.Run{Candidate: step.Candidate, Outcome: search.Failed}, status: exitcode.Failed}
	log, err := os.Create(path)
	if err != nil {
		return r, fmt.Errorf("cannot keep a run's output: %w", err)
	}
	defer log.Close()
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)

	limited := ctx
	if step.Limit > 0 {
		var cancel func()
		limited, cancel = context.WithTimeout(ctx, step.Limit)
		defer cancel()
	}
	began := time.Now()
	end, err := e.execute(limited, c, in, log)
	r.Elapsed = time.Since(began)
	stopped := limited.Err() != nil && (err != nil || end.cancelled)
	if err != nil && !stopped {
		return r, err
	}
	if !stopped && (end.Signaled() || end.ExitStatus() > exitcode.SignalBase) {
		select {
		case <-ctx.Done():
		case <-time.After(signalLag):
		}
	}
	r.suspended, r.crowded = len(continued) > 0, crowdedIn(path)
	switch {
	case ctx.Err() != nil && (stopped || end.WaitStatus != 0):
		r.interrupted = true
	case stopped:
		r.Outcome, r.status = search.Stopped, exitcode.TimedOut
		r.failure = fmt.Sprintf("stopped after %s: it hangs, or is far slower than the best", duration(step.Limit))
	case end.Signaled():
		r.status, r.failure = exitcode.SignalBase+int(end.Signal()), "gorun was ended by "+phrase.Signal(end.Signal())
	case end.ExitStatus() != 0:
		r.status = end.ExitStatus()
		r.failure = fmt.Sprintf("failed with status %d%s", r.status, complaintIn(path))
	case e.job.Tuning.Metric == nil:
		r.Outcome, r.Figure = search.Measured, r.Elapsed.Seconds()
	default:
		if r.Figure, err = figureIn(path, e.job.Tuning.Metric); err != nil {
			r.failure = err.Error()
		} else {
			r.Outcome = search.Measured
		}
	}
	return r, in.failure()
}

// An ending is how a child ended, and whether it had been told to end.
type ending struct {
	syscall.WaitStatus
	cancelled bool
}

func (e *Experiment) execute(ctx context.Context, c *candidate, in *input, log *os.File) (end ending, err error) {
	self, err := os.Executable()
	if err != nil {
		return end, err
	}
	child := exec.CommandContext(ctx, self)
	child.Args = slices.Insert(c.line.Words(), 1, "--notes") // one may say that another job holds the CPUs
	child.Env, child.Stdout, child.Stderr = e.environ, log, log
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	child.Cancel = func() error {
		end.cancelled = true
		return child.Process.Signal(syscall.SIGTERM)
	}
	child.WaitDelay = shutdownWait + *cmp.Or(e.job.Grace, new(time.Duration))
	if err := in.connect(child); err != nil {
		return end, err
	}
	if err := child.Run(); child.ProcessState == nil {
		return end, fmt.Errorf("cannot start a run: %w", err)
	}
	end.WaitStatus, _ = child.ProcessState.Sys().(syscall.WaitStatus)
	return end, nil
}
