package userdir

import (
	"errors"
	"net"
	"os"
	"syscall"
	"time"
)

// RemoveDeadSockets removes the sockets that nobody listens on, and then the directory if that empties it. A process
// that makes a socket there must hold the directory's lock until it listens, or its socket could be taken for dead.
func (n Name) RemoveDeadSockets(deadline time.Time) {
	dir, err := n.FindLocked(deadline)
	if err != nil {
		return
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		if conn, err := net.Dial("unix", dir.Path(name)); err == nil {
			conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(dir.Path(name))
		}
	}
	dir.RemoveIfEmpty()
}
