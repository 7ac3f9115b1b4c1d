package transport

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"syscall"
	"time"

	"gorun/internal/protocol"
	"gorun/internal/sys/process"
	"gorun/internal/sys/reexec"
	"gorun/internal/sys/signals"
	"gorun/placement"
)

// srun copies its input to every agent, a kilobyte at a time. So bulk input gets a step of its own, on the one
// node, whose task writes it straight to the rank's pipe.

// What the task says when it has opened the pipe, and when the input has ended or the rank wants no more.
const pipeOpen, pipeDone = "@gorun pipe open", "@gorun pipe done"

var inputWriter = reexec.Define("input", func(args []string) error {
	if len(args) != 2 {
		return errors.New("the input role takes a path and an inode")
	}
	signals.Subscribe(signals.All()) // Slurm signals every step, but only the ranks are meant to act on it
	pipe, err := process.OpenPipe(args[0], args[1], os.O_WRONLY)
	if err != nil {
		return err
	}
	defer pipe.Close()
	fmt.Fprintf(os.Stdout, "\n%s\n", pipeOpen)
	if _, err := io.Copy(pipe, os.Stdin); err != nil && !errors.Is(err, syscall.EPIPE) {
		return err
	}
	fmt.Fprintln(os.Stdout, pipeDone)
	return nil
})

// OpenInput returns a faster way to a rank's input than commands are, or nil if there is none.
// Its Close waits until all has been written. It may be called from any goroutine.
func (a *Agents) OpenInput(node placement.NodeID, pipe protocol.Pipe) io.WriteCloser {
	l := a.byNode[node]
	if l == nil || l.route.openInput == nil || pipe.Path == "" {
		return nil
	}
	if in := a.startInput(l, node, pipe); in != nil && <-in.opened {
		return in
	}
	return nil
}

func (a *Agents) startInput(l *link, node placement.NodeID, pipe protocol.Pipe) *directInput {
	a.opening.Lock()
	defer a.opening.Unlock()
	select {
	case <-l.closing:
		return nil
	default:
	}
	conn, err := l.route.openInput(l.byNode[node].name, pipe)
	if err != nil {
		return nil
	}
	in := &directInput{Writer: conn, conn: conn, opened: make(chan bool, 1), ended: make(chan struct{})}
	a.done.Go(in.listen)
	go in.endWith(l.closing)
	return in
}

type directInput struct {
	io.Writer
	conn   Conn
	opened chan bool
	ended  chan struct{}
	// failure may be read once ended is closed.
	failure error
}

func (in *directInput) listen() {
	defer close(in.ended)
	lines := bufio.NewScanner(in.conn)
	hears := func(wanted string) bool {
		for lines.Scan() {
			if lines.Text() == wanted {
				return true
			}
		}
		return false
	}
	in.opened <- hears(pipeOpen)
	done := hears(pipeDone)
	_, _ = io.Copy(io.Discard, in.conn) // Wait must come after the output's end
	if reason := in.conn.Wait(true); !done {
		slog.Debug("the channel for input failed", "reason", reason)
		in.failure = errors.New("its job step failed" + in.conn.Stderr())
	}
}

func (in *directInput) endWith(closing <-chan struct{}) {
	select {
	case <-in.ended:
		return
	case <-closing:
		in.conn.Close()
	}
	select {
	case <-in.ended:
	case <-time.After(stopGrace):
		in.conn.Stop()
	}
}

func (in *directInput) Close() error {
	in.conn.Close()
	<-in.ended
	return in.failure
}
