package descriptor

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// InForeground reads a job's standard input. If that is this process's terminal, it reads only in the foreground. To be
// reading in the background would stop the process, although no rank may ever want input.
type InForeground struct{ io.Reader }

func (in InForeground) Read(buffer []byte) (int, error) {
	awaitTerminal(in.Reader)
	return in.Reader.Read(buffer)
}

// ForegroundPoll is how often a job in the background looks whether it has the terminal back.
const ForegroundPoll = 250 * time.Millisecond

// awaitTerminal waits, if source is our terminal, until it has input that is ours.
func awaitTerminal(source io.Reader) {
	file, _ := source.(*os.File)
	Use(file, func(fd uintptr) {
		for ready := false; ; {
			switch owner, err := unix.IoctlGetUint32(int(fd), unix.TIOCGPGRP); {
			case err != nil || owner == 0:
				return
			case int(owner) != unix.Getpgrp():
				time.Sleep(ForegroundPoll)
				ready = false
			case ready:
				return
			default:
				_, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1)
				ready = !errors.Is(err, unix.EINTR)
			}
		}
	})
}

// ForegroundModes returns a terminal's modes. It returns nil if the file is none, or if this process is in the
// background there, and so must leave the terminal alone.
func ForegroundModes(terminal *os.File) (modes *unix.Termios) {
	Use(terminal, func(fd uintptr) {
		owner, err := unix.IoctlGetUint32(int(fd), unix.TIOCGPGRP)
		if err == nil && owner != 0 && int(owner) != unix.Getpgrp() {
			return
		}
		if read, err := unix.IoctlGetTermios(int(fd), unix.TCGETS); err == nil {
			modes = read
		}
	})
	return modes
}

// SetModes sets a terminal's modes at once, and discards neither input nor output.
func SetModes(terminal *os.File, modes *unix.Termios) {
	Use(terminal, func(fd uintptr) { _ = unix.IoctlSetTermios(int(fd), unix.TCSETS, modes) }) // it may have hung up
}

// SameTerminal reports whether two files are one terminal, even if one of them is /dev/tty.
func SameTerminal(a, b *os.File) bool {
	device := func(file *os.File) (number uint32) {
		Use(file, func(fd uintptr) { number, _ = unix.IoctlGetUint32(int(fd), unix.TIOCGDEV) })
		return number
	}
	return device(a) != 0 && device(a) == device(b)
}
