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

// A listener is a leader's socket, in a directory that has one for each of the user's rendezvous.
type listener struct {
	*net.UnixListener
	// cleanup removes the socket if the leader is killed. A rendezvous does without one that cannot start.
	cleanup *cleanup.Process
}

// arrive connects to a rendezvous's leader or, if there is none alive, listens in its place.
func arrive(name string, deadline time.Time) (*net.UnixConn, *listener, error) {
	dir, err := userdir.Ranks.MakeLocked(deadline.Add(stepTimeout))
	if err != nil {
		return nil, nil, errors.New(err.Error()) // not worth another try, whatever the cause
	}
	defer dir.Close()
	address := &net.UnixAddr{Net: "unix", Name: dir.Path(name)}
	conn, err := net.DialUnix("unix", nil, address)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		_ = os.Remove(address.Name) // a failure shows when listening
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
