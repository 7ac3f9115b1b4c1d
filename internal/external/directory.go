package external

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"syscall"
	"time"

	"gorun/internal/agent/cleanup"
	"gorun/internal/sys/userdir"
)

// A listener is a leader's socket. It is in a directory that has a socket for each of the user's rendezvous on the
// node.
type listener struct {
	*net.UnixListener
	// cleanup removes the socket if the leader is killed. It is nil if it could not start, and the rendezvous then goes
	// on without it.
	cleanup *cleanup.Process
}

// arrive connects to the leader of a rendezvous or, if no leader is alive, listens as the leader.
func arrive(name string, deadline time.Time) (*net.UnixConn, *listener, error) {
	dir, err := userdir.Ranks.MakeLocked(deadline.Add(stepTimeout))
	if err != nil {
		return nil, nil, errors.New(err.Error()) // the cause is not wrapped, so that the caller never retries
	}
	defer dir.Close()
	address := &net.UnixAddr{Net: "unix", Name: dir.Path(name)}
	conn, err := net.DialUnix("unix", nil, address)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		_ = os.Remove(address.Name) // if this fails, listening reports the failure
	case !errors.Is(err, fs.ErrNotExist):
		return conn, nil, err
	}
	l := &listener{}
	l.cleanup, _ = cleanup.Start()
	if l.UnixListener, err = net.ListenUnix("unix", address); err != nil {
		l.stopCleanup()
		return nil, nil, err
	}
	l.SetUnlinkOnClose(false)
	return nil, l, nil
}

// remove stops listening, and removes the socket unless the next rendezvous has taken its name.
func (l *listener) remove() {
	l.Close()
	userdir.Ranks.RemoveDeadSockets(time.Now().Add(stepTimeout))
	l.stopCleanup()
	cleanup.RemoveAbandoned()
}

func (l *listener) stopCleanup() {
	if l.cleanup != nil {
		l.cleanup.Stop()
		l.cleanup.Close()
	}
}
