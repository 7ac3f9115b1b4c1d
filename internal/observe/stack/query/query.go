// Package query lets `gorun inspect` ask a running gorun for the stacks of all its nodes.
//
// The socket is abstract, so that no file is left behind. Anyone can reach such a socket, or take its name, so each
// end asks the kernel who the other is. To connect is the whole request.
package query

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"gorun/internal/observe/stack"
	"gorun/internal/observe/stack/unwind"
	"gorun/internal/sys/descriptor"
)

// ErrNoJob says that a process is no gorun of this user with a job.
var ErrNoJob = errors.New("no job of gorun")

// patience leaves the coordinator time to say which nodes have not answered.
const patience = unwind.Limit + 2*time.Second

// A Request is the channel for its own answer, with room for that answer.
type Request chan stack.Snapshot

func address(pid int) *net.UnixAddr {
	return &net.UnixAddr{Net: "unix", Name: fmt.Sprintf("@gorun-stacks-%d-%d", os.Geteuid(), pid)}
}

// Listen delivers requests until stop is called. If it cannot listen, no request comes, and inspect reads the stacks of
// its own node.
func Listen() (requests <-chan Request, stop func()) {
	listener, err := net.ListenUnix("unix", address(os.Getpid()))
	if err != nil {
		return nil, func() {}
	}
	delivered, stopped := make(chan Request), make(chan struct{})
	go func() {
		for {
			conn, err := listener.AcceptUnix()
			if err != nil {
				return
			}
			if _, own := descriptor.Peer(conn); own {
				go answer(conn, delivered, stopped)
			} else {
				conn.Close()
			}
		}
	}()
	return delivered, func() {
		close(stopped)
		listener.Close()
	}
}

func answer(conn net.Conn, delivered chan<- Request, stopped <-chan struct{}) {
	defer conn.Close()
	for request := make(Request, 1); ; {
		select {
		case delivered <- request:
			delivered = nil
		case snapshot := <-request:
			_ = conn.SetDeadline(time.Now().Add(patience))
			_ = gob.NewEncoder(conn).Encode(snapshot) // whoever asked may have gone
			return
		case <-stopped:
			return
		}
	}
}

// Ask returns the stacks of the job that a process coordinates.
func Ask(pid int) (snapshot stack.Snapshot, err error) {
	conn, err := net.DialUnix("unix", nil, address(pid))
	if err != nil {
		return snapshot, ErrNoJob
	}
	defer conn.Close()
	if listener, own := descriptor.Peer(conn); !own || listener != pid {
		return snapshot, ErrNoJob
	}
	_ = conn.SetDeadline(time.Now().Add(patience))
	err = gob.NewDecoder(conn).Decode(&snapshot)
	return snapshot, err
}
