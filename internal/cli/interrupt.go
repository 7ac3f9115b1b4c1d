package cli

import (
	"context"
	"os"
	"sync"
	"syscall"
	"time"

	"gorun/internal/output"
	"gorun/internal/spec"
	"gorun/internal/sys/exitcode"
	"gorun/internal/sys/procfs"
	"gorun/internal/sys/signals"
)

// untilInterrupted returns a context for a time when no rank runs, which a signal that would
// end the job cancels. Once release has been called, signals are left in their channel.
func untilInterrupted(subscribed func() subscription, ended string) (ctx context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	released, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		incoming := subscribed().signals
		for {
			select {
			case <-released:
				return
			case received := <-incoming:
				switch sig, _ := received.(syscall.Signal); {
				case sig == syscall.SIGTSTP:
					_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // a process may always signal itself
				case signals.Ends(sig):
					message := ended + ": " + sig.String()
					cancel(&exitcode.Error{Status: exitcode.SignalBase + int(sig), Message: message})
				}
			}
		}
	}()
	return ctx, sync.OnceFunc(func() { close(released); <-done })
}

// awaitLastWrite is output.Await for the time after a job, when signals are gorun's own to obey again.
func awaitLastWrite(subscribed func() subscription, deadline time.Time, write func() error) error {
	if len(subscribed().ending) > 0 {
		deadline = time.Now()
	}
	ctx, release := untilInterrupted(subscribed, "gorun was ended with output still unread")
	defer release()
	return output.Await(ctx, deadline, write)
}

// A subscription is gorun's hold on the signals that a job handles.
type subscription struct {
	signals chan os.Signal
	// ending gets a copy of the first signal that asks gorun to end.
	ending chan os.Signal
	stop   func()
}

// subscriber returns what subscribes, once, to the signals of a job.
func subscriber(job *spec.Spec) func() subscription {
	return sync.OnceValue(func() subscription {
		received, stop := signals.Subscribe(job.Forwarded)
		relayed := make(chan struct{})
		s := subscription{
			signals: make(chan os.Signal, cap(received)), ending: make(chan os.Signal, 1),
			stop: func() { stop(); close(received); <-relayed },
		}
		// With a subscription of its own, ending would miss a signal that came between the two.
		go func() {
			defer close(relayed)
			for sig := range received {
				if number, _ := sig.(syscall.Signal); signals.Ends(number) {
					signals.Offer(s.ending, sig)
				}
				signals.Offer(s.signals, sig)
			}
		}()
		return s
	})
}

// schedulerKills reports whether a signal that ends the job will come from a scheduler or a batch script, and not
// from somebody at a terminal or from a parent that is waiting to go on.
func schedulerKills(job *spec.Spec) bool {
	if !job.InBatchJob {
		return false
	}
	self, _ := procfs.ProcessStat(os.Getpid())
	parent, _ := procfs.ProcessStat(self.Parent)
	leader, _ := procfs.ProcessStat(syscall.Getpgrp()) // timeout makes a group, and signals all of it
	return !self.HasTerminal && parent.Name != "timeout" && leader.Name != "timeout" && parent.Name != self.Name
}

// close returns the first signal that asked gorun to end, or 0.
func (s subscription) close() (first syscall.Signal) {
	s.stop()
	if len(s.ending) > 0 {
		first, _ = (<-s.ending).(syscall.Signal)
	}
	return first
}
