package output

import (
	"context"
	"strings"
	"time"

	"gorun/internal/queue"
	"gorun/internal/sys/exitcode"
)

// A Printer prints gorun's own messages in order, on a goroutine of its own. They may be going to a pipe that nobody
// reads, and whoever has something to say must stay free to obey a signal or a timeout.
type Printer struct {
	say   func(message string)
	calls *queue.Queue[func()]
	done  chan struct{}
}

// NewPrinter returns a Printer that gives its messages to say, which may block. It must be closed.
func NewPrinter(say func(message string)) *Printer {
	p := &Printer{say: say, calls: queue.New[func()](), done: make(chan struct{})}
	go func() {
		defer close(p.done)
		for call := range p.calls.Out() {
			call()
		}
	}()
	return p
}

// Say never waits.
func (p *Printer) Say(message string) { p.Do(func() { p.say(message) }) }

// Write says one line of a log.
func (p *Printer) Write(line []byte) (int, error) {
	p.Say(strings.TrimSuffix(string(line), "\n"))
	return len(line), nil
}

// Do runs some other write in its turn among the messages.
func (p *Printer) Do(write func()) { p.calls.Put(write) }

// Close drops any later messages. The channel is closed once the earlier ones are printed.
func (p *Printer) Close() (printed <-chan struct{}) {
	p.calls.Close()
	return p.done
}

// patience is how long a stalled reader can keep gorun from obeying a signal or --timeout.
const patience = time.Second

// Await runs a write that a reader may stall, and returns its error. It stops waiting when ctx ends, or at the
// deadline if that is not zero. Even a deadline that has passed leaves the reader a second.
func Await(ctx context.Context, deadline time.Time, write func() error) error {
	var overdue <-chan time.Time
	if !deadline.IsZero() {
		overdue = time.After(max(time.Until(deadline), patience))
	}
	written := make(chan error, 1)
	go func() { written <- write() }()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-overdue:
		return &exitcode.Error{Status: exitcode.TimedOut, Message: "the job timed out, with output still unread"}
	}
}
