package coordinator

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gorun/internal/output"
	"gorun/internal/protocol"
	"gorun/internal/sys/descriptor"
	"gorun/internal/sys/exitcode"
)

// This file is the user's side of --pty: it makes the user's terminal behave as the rank's own.
//
// The terminal is raw for input only. It goes on turning newlines into CR LF, so that the other ranks' lines, gorun's
// messages and the output of a tee behind gorun stay readable, and none of their writers need know of --pty.

// So many of this key in a row end the job, whatever the rank does with them. The key is Ctrl-\.
const endKey, endPresses = 0x1c, 3

// A terminal is the user's, for as long as a job lasts. It is nil, and does nothing, unless the job has --pty and
// its input or output is a terminal.
type terminal struct {
	source   io.Reader
	keyboard *os.File // nil if the input is no terminal
	screen   io.Writer
	signals  chan os.Signal // SIGWINCH and SIGCONT
	hungUp   chan struct{}
	presses  int

	// mu guards the rest. It is never held during a write, which may stall.
	mu sync.Mutex
	// original has the modes to give back. It is nil until gorun has been in the foreground, since before then the
	// modes are those of the shell's line editor.
	original *unix.Termios
	// The first two say how the modes are to differ from the original, unless the job is suspended or over.
	raw, verbatim, suspended, closed bool
	// changed says that the modes were last set to something other than the original.
	changed bool
}

// describePTY returns what the rank's terminal is to be like at its start, or nil if it gets none.
func (j *Job) describePTY() *protocol.PTY {
	if !j.PTY || j.Stdin == nil {
		return nil
	}
	t := newTerminal(j)
	return &protocol.PTY{Size: t.size(), Typed: t.keyboard != nil, Modes: descriptor.ForegroundModes(t.keyboard)}
}

func newTerminal(job *Job) *terminal {
	const burst = 16 // more signals or hang-ups than can come before the first is taken
	t := &terminal{
		screen: job.Output.Screen(), signals: make(chan os.Signal, burst), hungUp: make(chan struct{}, burst),
	}
	if output.TerminalOf(job.Stdin) != nil {
		t.keyboard, _ = job.Stdin.(*os.File)
	}
	return t
}

// openTerminal puts the user's terminal into the paths of the job's input and output, and changes no mode yet.
func (c *coordinator) openTerminal() *terminal {
	if !c.job.PTY || cmp.Or(output.TerminalOf(c.job.Stdin), output.TerminalOf(c.job.Output.Screen())) == nil {
		return nil
	}
	t := newTerminal(&c.job)
	c.input.terminal = t
	signal.Notify(t.signals, syscall.SIGWINCH, syscall.SIGCONT)
	if t.keyboard == nil {
		return t
	}
	t.source, c.input.source = c.input.source, t
	c.input.mostPending = mostInputPieces // the keys that end the job must be seen even if the rank reads nothing
	if screen, _ := t.screen.(*os.File); descriptor.SameTerminal(screen, t.keyboard) {
		c.job.Output.SetScreen(t)
	}
	stop := c.suspension.stopProcess
	c.suspension.stopProcess = func() {
		t.change(func() { t.suspended = true })
		stop()
	}
	return t
}

// onHangUp ends the job with SIGTERM, since UCX catches SIGHUP in many MPI programs.
func (c *coordinator) onHangUp() {
	c.interrupt(statusError(exitcode.SignalBase+int(syscall.SIGTERM), `the job was ended by Ctrl-\`), syscall.SIGTERM)
}

func (t *terminal) hangUps() <-chan struct{} {
	if t == nil {
		return nil
	}
	return t.hungUp
}

// wantKeys says whether every key is for the rank.
func (t *terminal) wantKeys(wanted bool) { t.change(func() { t.raw = wanted }) }

// close gives the terminal back for good.
func (t *terminal) close() {
	t.change(func() {
		t.closed = true
		signal.Stop(t.signals)
	})
}

// change edits the state, and then gives the terminal the modes that follow from it, unless gorun is in the background.
func (t *terminal) change(edit func()) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	edit()
	current := descriptor.ForegroundModes(t.keyboard)
	if current == nil {
		return
	}
	t.original = cmp.Or(t.original, current)
	modes := *t.original
	if t.raw {
		modes.Iflag &^= unix.BRKINT | unix.PARMRK | unix.ISTRIP | unix.INLCR | unix.IGNCR | unix.ICRNL | unix.IXON
		modes.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.ISIG | unix.IEXTEN
		modes.Oflag = unix.OPOST | unix.ONLCR
		modes.Cc[unix.VMIN], modes.Cc[unix.VTIME] = 1, 0
	}
	if t.verbatim {
		modes.Oflag &^= unix.OPOST
	}
	if t.suspended || t.closed {
		modes = *t.original
	}
	// Modes that have been given back are left alone, since a pager behind gorun may have set its own.
	if differs := modes != *t.original; differs || t.changed {
		descriptor.SetModes(t.keyboard, &modes)
		t.changed = differs
	}
}

func (t *terminal) size() protocol.Terminal {
	usual := &protocol.Terminal{Rows: 24, Columns: 80}
	return *cmp.Or(output.TerminalOf(t.keyboard), output.TerminalOf(t.screen), usual)
}

// follow sends the terminal's size whenever it changes, and takes the terminal again when gorun returns to the
// foreground. It has to poll, since a shell sends no signal when it brings a job there that is running.
func (t *terminal) follow(pieces chan<- protocol.Input, done <-chan struct{}) {
	var sent protocol.Terminal
	for {
		var outlet chan<- protocol.Input
		size := t.size()
		if size != sent {
			outlet = pieces
		}
		select {
		case outlet <- protocol.Input{Size: &size}:
			sent = size
		case sig := <-t.signals:
			t.change(func() { t.suspended = t.suspended && sig != syscall.SIGCONT })
		case <-time.After(descriptor.ForegroundPoll):
			t.change(func() {})
		case <-done:
			return
		}
	}
}

// Read reads keys, and watches for those that end the job.
func (t *terminal) Read(keys []byte) (int, error) {
	n, err := t.source.Read(keys)
	for _, key := range keys[:n] {
		if key != endKey {
			t.presses = 0
		} else if t.presses++; t.presses%endPresses == 0 {
			select {
			case t.hungUp <- struct{}{}:
			default:
			}
		}
	}
	return n, err
}

// Write shows exactly the bytes of the rank's terminal. Where that can be done by leaving out each CR that the user's
// terminal will add, it is, since any other way could spoil a message that is printed at the same moment.
func (t *terminal) Write(data []byte) (int, error) {
	lf, crlf := []byte("\n"), []byte("\r\n")
	modes := descriptor.ForegroundModes(t.keyboard)
	if modes != nil && modes.Oflag == unix.OPOST|unix.ONLCR && bytes.Count(data, lf) == bytes.Count(data, crlf) {
		_, err := t.screen.Write(bytes.ReplaceAll(data, crlf, lf))
		return len(data), err
	}
	t.change(func() { t.verbatim = true })
	defer t.change(func() { t.verbatim = false })
	return t.screen.Write(data)
}
