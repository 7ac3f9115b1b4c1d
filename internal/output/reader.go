package output

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gorun/internal/sys/descriptor"
)

const (
	// promptDelay is how long an unfinished line, such as a prompt, waits for its end.
	promptDelay = 200 * time.Millisecond
	// maxLine is the most that is held back. A longer line is passed on in parts.
	maxLine = 1 << 20
	// block is the unit in which C's stdio writes to a pipe.
	block = 4 << 10
	// maxRead is what reads, and the pipe itself, grow to while the writer keeps them full.
	maxRead = 256 << 10
	// budget is what all buffers together may grow to. Past it, a line that has outgrown both
	// its buffer and safeLine is passed on in parts.
	budget   = 24 << 20
	safeLine = 32 << 10
)

// buffered is the capacity of all Readers' buffers.
var buffered atomic.Int64

// A Reader forwards what is written to one pipe. It never adds, drops or changes a byte.
type Reader struct {
	pipe     *os.File
	held     []byte // read, but not yet passed on
	readSize int
	draining atomic.Bool
}

// NewReader takes over the reading end of a pipe from os.Pipe.
func NewReader(pipe *os.File) *Reader {
	return &Reader{pipe: pipe, readSize: block}
}

// A Mode says what becomes of an unfinished line.
type Mode uint8

const (
	// Bytes passes it on at once.
	Bytes Mode = iota
	// Prompts passes it on once it seems to be waiting for nothing.
	Prompts
	// Lines holds it back until it ends. Of a progress bar, which goes back with a carriage return,
	// it passes on what has been written over.
	Lines
)

// Forward passes on what arrives, and closes the pipe at its end. It asks for the mode after every read.
// While emit blocks nothing is read, so the writer waits too. emit must not keep its argument.
func (r *Reader) Forward(mode func() Mode, emit func([]byte)) {
	defer r.close()
	var due time.Time // when to look at the unfinished line again; zero for never
	for {
		fresh, more := r.read(due)
		// A writer that stops at a block's edge has the rest of the line in its own buffer,
		// perhaps for minutes. That is no prompt.
		midBlock := len(fresh) > 0 && len(fresh)%block == 0
		overdue := !midBlock && !due.IsZero() && !time.Now().Before(due)

		switch end, mode := bytes.LastIndexByte(fresh, '\n'), mode(); {
		case !more:
			r.release(len(r.held), emit)
			return
		case mode == Bytes:
			r.release(len(r.held), emit)
		case end >= 0:
			r.release(len(r.held)-len(fresh)+end+1, emit)
			due = time.Time{}
		case r.full() || overdue && mode == Prompts:
			r.release(len(r.held), emit)
		case overdue:
			r.release(bytes.LastIndexByte(r.held, '\r')+1, emit)
			due = time.Time{}
			continue
		}

		if len(r.held) == 0 || midBlock {
			due = time.Time{}
		} else if due.IsZero() {
			due = time.Now().Add(promptDelay)
		}
	}
}

// Drain makes forwarding end once the pipe is empty, even if some process still holds it open.
// It may be called from any goroutine.
func (r *Reader) Drain() {
	r.draining.Store(true)
	_ = r.pipe.SetReadDeadline(time.Now()) // fails only if forwarding has ended
}

// HasWriter reports whether some process holds the pipe open. It may be called from any goroutine.
func (r *Reader) HasWriter() (open bool) {
	descriptor.Use(r.pipe, func(fd uintptr) {
		state := []unix.PollFd{{Fd: int32(fd)}}
		_, err := unix.Poll(state, 0)
		open = err == nil && state[0].Revents&unix.POLLHUP == 0
	})
	return open
}

func (r *Reader) close() {
	_ = r.pipe.Close() // a reading end has nothing to flush
	buffered.Add(-int64(cap(r.held)))
	r.held = nil
}

// full reports whether no more of an unfinished line may be held.
func (r *Reader) full() bool {
	mustGrow := len(r.held)+r.readSize > cap(r.held)
	return len(r.held) >= maxLine || mustGrow && len(r.held) >= safeLine && buffered.Load() > budget
}

// release passes on the first n held bytes.
func (r *Reader) release(n int, emit func([]byte)) {
	if n > 0 {
		emit(r.held[:n])
		r.held = r.held[:copy(r.held, r.held[n:])]
	}
}

// read adds to the held bytes, waiting until due at most. It returns the new bytes, and whether
// more may follow.
func (r *Reader) read(due time.Time) (fresh []byte, more bool) {
	before := cap(r.held)
	r.held = slices.Grow(r.held, r.readSize)
	buffered.Add(int64(cap(r.held) - before))
	room := r.held[len(r.held) : len(r.held)+r.readSize]

	n, err := 0, r.pipe.SetReadDeadline(due)
	draining := r.draining.Load() // after the deadline is set, so that Drain's is never lost
	if err == nil && !draining {
		n, err = r.pipe.Read(room)
	}
	if draining || errors.Is(err, os.ErrDeadlineExceeded) {
		// A deadline can pass on a busy machine although the bytes are there.
		n, err = r.readWaiting(room), nil
		if n == 0 && draining {
			err = io.EOF
		}
	}
	if n == r.readSize && n < maxRead && buffered.Load() < budget/4 { // the rest is for long lines
		r.grow()
	}
	r.held = r.held[:len(r.held)+n]
	return room[:n], err == nil
}

// readWaiting reads what is in the pipe already.
func (r *Reader) readWaiting(room []byte) (n int) {
	descriptor.Use(r.pipe, func(fd uintptr) { n, _ = unix.Read(int(fd), room) })
	return max(n, 0)
}

// grow spends memory only on the pipes that are busy.
func (r *Reader) grow() {
	r.readSize *= 2
	if r.readSize > 64<<10 { // a new pipe's capacity
		// Past the user's quota of pipe memory this fails, which costs only speed.
		descriptor.Use(r.pipe, func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, r.readSize) })
	}
}
