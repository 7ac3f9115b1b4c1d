package transport

import (
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gorun/internal/observe/sample"
	"gorun/internal/sys/procfs"
)

// srun and slurmstepd carry a step's streams over TCP, and only recent versions of Slurm turn Nagle's algorithm off.
// With it, each end holds a short message back until its previous one is acknowledged, which the other end puts off for
// 40 ms. A launch would meet three such waits, and an MPI job more. Only srun's end is within reach, but that is
// enough: it can send at once, and acknowledge at once.

// A promptReader reads the output of srun, and has srun acknowledge what has arrived.
type promptReader struct {
	io.Reader
	arrived chan<- struct{}
}

// withoutDelays returns srun's output, and tends srun's connections until ended is closed. That only saves time, so it
// gives up quietly on a kernel before 5.6, or where ptrace is forbidden.
func withoutDelays(output io.Reader, srun *os.Process, ended <-chan struct{}) io.Reader {
	arrived := make(chan struct{}, 1)
	go func() {
		for {
			select {
			case <-ended:
				return
			case <-arrived:
			}
			var gone, refused error
			cost := sample.Cost(func() {
				gone = srun.WithHandle(func(pidfd uintptr) { refused = flushSockets(srun.Pid, int(pidfd)) })
			})
			if gone != nil || refused != nil {
				return
			}
			time.Sleep(10 * cost) // a step of many nodes has as many sockets, and may never fall silent
		}
	}()
	return promptReader{output, arrived}
}

func (r promptReader) Read(data []byte) (int, error) {
	n, err := r.Reader.Read(data)
	select {
	case r.arrived <- struct{}{}:
	default:
	}
	return n, err
}

// flushSockets has a process's TCP sockets send the data and acknowledgements that they hold back. TCP_QUICKACK lasts
// only until the socket next answers quickly.
func flushSockets(pid, pidfd int) error {
	entries, err := os.ReadDir(procfs.Path(pid, "fd"))
	for _, entry := range entries {
		if target, _ := os.Readlink(procfs.Path(pid, "fd/"+entry.Name())); !strings.HasPrefix(target, "socket:") {
			continue
		}
		theirs, _ := strconv.Atoi(entry.Name())
		socket, err := unix.PidfdGetfd(pidfd, theirs, 0)
		if errors.Is(err, unix.EBADF) { // closed since the listing
			continue
		} else if err != nil {
			return err
		}
		_ = unix.SetsockoptInt(socket, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1) // other kinds of socket refuse
		_ = unix.SetsockoptInt(socket, unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1)
		unix.Close(socket)
	}
	return err
}
