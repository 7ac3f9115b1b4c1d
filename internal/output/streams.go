package output

import (
	"io"
	"os"

	"golang.org/x/sys/unix"

	"gorun/internal/protocol"
	"gorun/internal/sys/descriptor"
)

// This file finds out what gorun's own streams lead to.

// Terminal returns the size of the terminal that gets the ranks' standard output, or nil if none gets all of it.
func (m *Merger) Terminal() *protocol.Terminal { return TerminalOf(m.direct[protocol.Stdout]) }

// Prompts guesses whether somebody watches a stream, or answers through the job's input what a rank asks there.
func (m *Merger) Prompts(stream protocol.Stream, input io.Reader) protocol.Prompts {
	inputFile, _ := input.(*os.File)
	switch output := m.direct[stream]; {
	case TerminalOf(output) != nil:
		return protocol.PromptsOfAll
	case isRegularFile(output) || isRegularFile(inputFile):
		return protocol.NoPrompts
	}
	return protocol.PromptsOfInputRank
}

func isRegularFile(w io.Writer) bool {
	info := fileInfo(w)
	return info != nil && info.Mode().IsRegular()
}

// TerminalOf returns the size of the terminal that a reader or writer is, or nil if it is none.
func TerminalOf(stream any) (terminal *protocol.Terminal) {
	file, _ := stream.(*os.File)
	descriptor.Use(file, func(fd uintptr) {
		if size, err := unix.IoctlGetWinsize(int(fd), unix.TIOCGWINSZ); err == nil {
			terminal = &protocol.Terminal{Rows: size.Row, Columns: size.Col}
		}
	})
	return terminal
}

// widenPipe lets a piece into a pipe at once, which saves waking its reader for each part.
// If w is no pipe, or the user's quota of pipe memory is spent, only that gain is lost.
func widenPipe(w io.Writer, size int) {
	file, _ := w.(*os.File)
	descriptor.Use(file, func(fd uintptr) {
		if capacity, err := unix.FcntlInt(fd, unix.F_GETPIPE_SZ, 0); err == nil && capacity < size {
			_, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, size)
		}
	})
}

func distinctFiles(a, b io.Writer) bool {
	infoA, infoB := fileInfo(a), fileInfo(b)
	return infoA != nil && infoB != nil && !os.SameFile(infoA, infoB)
}

// fileInfo returns nil for a writer that is not an open file.
func fileInfo(w io.Writer) (info os.FileInfo) {
	if file, ok := w.(*os.File); ok {
		info, _ = file.Stat()
	}
	return info
}
