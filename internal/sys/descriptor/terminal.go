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

// foregroundPoll is how often a job in the background looks whether it has the terminal back.
const foregroundPoll = 250 * time.Millisecond

// awaitTerminal waits, if source is our terminal, until it has input that is ours.
func awaitTerminal(source io.Reader) {
	file, _ := source.(*os.File)
	Use(file, func(fd uintptr) {
		for ready := false; ; {
			switch owner, err := unix.IoctlGetUint32(int(fd), unix.TIOCGPGRP); {
			case err != nil || owner == 0:
				return
			case int(owner) != unix.Getpgrp():
				time.Sleep(foregroundPoll)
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
