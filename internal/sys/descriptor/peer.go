package descriptor

import (
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Peer returns the process at the other end, and whether it is this user's.
func Peer(conn *net.UnixConn) (pid int, own bool) {
	Use(conn, func(fd uintptr) {
		if who, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			pid, own = int(who.Pid), int(who.Uid) == os.Geteuid()
		}
	})
	return pid, own
}
