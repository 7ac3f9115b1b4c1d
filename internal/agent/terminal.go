package agent

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"gorun/internal/protocol"
	"gorun/internal/sys/descriptor"
)

// This file has the ranks' pseudo-terminals: those that only carry output, and the one that --pty gives a rank.

// openTerminal is like os.Pipe, but opens a pseudo-terminal. adjust changes the kernel's default modes.
func openTerminal(size protocol.Terminal, adjust func(*unix.Termios)) (ourEnd, rankEnd *os.File, err error) {
	if ourEnd, rankEnd, err = pty.Open(); err != nil {
		return nil, nil, err
	}
	master := int(ourEnd.Fd())
	modes, err := unix.IoctlGetTermios(master, unix.TCGETS)
	if err == nil {
		adjust(modes)
		err = errors.Join(
			unix.IoctlSetTermios(master, unix.TCSETS, modes),
			setSize(master, size),
			unix.SetNonblock(master, true)) // package pty makes the file blocking, which would defeat read deadlines
	}
	if err != nil {
		return nil, nil, errors.Join(err, ourEnd.Close(), rankEnd.Close())
	}
	return ourEnd, rankEnd, nil
}

func setSize(fd int, size protocol.Terminal) error {
	return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
}

func passOutputUnchanged(modes *unix.Termios) { modes.Oflag &^= unix.OPOST }

// passDataUnchanged is for input from a pipe or a file, which nobody edits or needs to see echoed. Only the keys for
// signals and for end of file keep their meaning.
func passDataUnchanged(modes *unix.Termios) {
	passOutputUnchanged(modes)
	modes.Iflag &^= unix.ICRNL | unix.IXON
	modes.Lflag &^= unix.ECHO | unix.IEXTEN
	modes.Cc[unix.VERASE], modes.Cc[unix.VKILL] = 0, 0
}

const (
	// longestLine is a little less than a terminal keeps of an unfinished line. It drops whatever comes after that.
	longestLine = 4000
	// readPoll is how often to look whether a rank has read its input, which no event tells.
	readPoll = 10 * time.Millisecond
	// endPause comes between one end of file and the next.
	endPause = 100 * time.Millisecond
)

// An ownTerminal is a rank's controlling terminal, and the inlet of its input.
type ownTerminal struct {
	// ourEnd is closed by the reader of the output, once nothing holds the other end.
	ourEnd *os.File
	// held is that other end, and stays open until the rank exits. Otherwise a rank that redirected all three of its
	// streams would have its terminal hung up, and die of SIGHUP.
	held  *os.File
	typed bool
	// unfinished counts the bytes since the last end of a line.
	unfinished int
}

func openOwnTerminal(wanted protocol.PTY) (t *ownTerminal, rankEnd *os.File, err error) {
	t = &ownTerminal{typed: wanted.Typed}
	t.ourEnd, rankEnd, err = openTerminal(wanted.Size, func(modes *unix.Termios) {
		if wanted.Modes != nil {
			*modes = *wanted.Modes
		} else if !wanted.Typed {
			passDataUnchanged(modes)
		}
	})
	if err == nil {
		if t.held, err = os.OpenFile(rankEnd.Name(), os.O_RDONLY|unix.O_NOCTTY, 0); err == nil {
			return t, rankEnd, nil
		}
		err = errors.Join(err, t.ourEnd.Close(), rankEnd.Close())
	}
	return nil, nil, fmt.Errorf("no terminal for --pty: %w", err)
}

func (t *ownTerminal) close()               { _ = t.held.Close() } // nothing is written to it
func (*ownTerminal) address() protocol.Pipe { return protocol.Pipe{} }

func (t *ownTerminal) take(piece protocol.Input) (more bool) {
	switch {
	case piece.Size != nil:
		descriptor.Use(t.ourEnd, func(fd uintptr) { _ = setSize(int(fd), *piece.Size) }) // any size is valid
		return true
	case piece.Last:
		go t.typeEnds() // meanwhile the size may still change
		return true
	case t.typed:
		return t.write(piece.Data)
	default:
		return t.writeLines(piece.Data)
	}
}

func (t *ownTerminal) write(data []byte) bool {
	_, err := t.ourEnd.Write(data)
	return err == nil
}

// writeLines lets lines of any length through. In the middle of a line, Ctrl-D hands the rank what there is so far.
func (t *ownTerminal) writeLines(data []byte) bool {
	for len(data) > 0 {
		part := data[:min(len(data), longestLine-t.unfinished)]
		if !t.write(part) {
			return false
		}
		data, t.unfinished = data[len(part):], t.unfinished+len(part)
		if end := bytes.LastIndexByte(part, '\n'); end >= 0 {
			t.unfinished = len(part) - end - 1
		}
		if t.unfinished == longestLine {
			t.unfinished = 0
			if modes := t.awaitRead(); modes != nil && modes.Lflag&unix.ICANON != 0 {
				t.write([]byte{modes.Cc[unix.VEOF]})
			}
		}
	}
	return true
}

// typeEnds types Ctrl-D whenever the rank has read all else, until it exits. Once would not do: a pipe's end is there
// for every reader, and a Ctrl-D is lost if the rank changes modes before reading it, as shells and gdb do.
func (t *ownTerminal) typeEnds() {
	for modes := t.awaitRead(); modes != nil && t.write([]byte{modes.Cc[unix.VEOF]}); modes = t.awaitRead() {
		time.Sleep(endPause)
	}
}

// awaitRead waits until the rank has nothing more to read, and returns the terminal's modes, or nil if it has exited.
func (t *ownTerminal) awaitRead() (modes *unix.Termios) {
	for ; ; time.Sleep(readPoll) {
		unread := false
		descriptor.Use(t.held, func(fd uintptr) {
			state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
			_, err := unix.Poll(state, 0)
			if unread = errors.Is(err, unix.EINTR) || state[0].Revents == unix.POLLIN; !unread {
				if now, err := unix.IoctlGetTermios(int(fd), unix.TCGETS); err == nil {
					modes = now
				}
			}
		})
		if !unread {
			return modes
		}
	}
}
