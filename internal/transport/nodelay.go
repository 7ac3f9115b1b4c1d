package transport

import (
	"errors"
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

// A promptStep is a Conn to srun that can be told to acknowledge what has arrived.
type promptStep struct {
	*command
	arrived chan struct{}
}

// withoutDelays tends srun's connections while it runs. That only saves time, so it gives up quietly on a kernel before
// 5.6, or where ptrace is forbidden.
func withoutDelays(srun *command) *promptStep {
	s := &promptStep{srun, make(chan struct{}, 1)}
	go s.tend()
	return s
}

func (s *promptStep) Acknowledge() {
	select {
	case s.arrived <- struct{}{}:
	default:
	}
}

func (s *promptStep) tend() {
	for srun := s.cmd.Process; ; {
		select {
		case <-s.stderrEnded:
			return
		case <-s.arrived:
		}
		var gone, refused error
		cost := sample.Cost(func() {
			gone = srun.WithHandle(func(pidfd uintptr) { refused = flushSockets(srun.Pid, int(pidfd)) })
		})
		if gone != nil || refused != nil {
			return
		}
		time.Sleep(10 * cost) // a step of many nodes has as many sockets, and its output may never pause
	}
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
