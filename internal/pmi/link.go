package pmi

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"gorun/internal/pmi/kvs"
	"gorun/internal/pmi/pmi1"
	"gorun/internal/pmi/pmi2"
	"gorun/internal/protocol"
	"gorun/placement"
)

// A link is a local rank's way to PMI-1 and PMI-2: one socket for all its life, or a connection to the port for each
// of its programs in turn.
type link struct {
	rank   placement.RankID // in the job
	client *kvs.Client
	report func(protocol.Event)
	byPort bool
	// inMPI holds between a program's MPI_Init and its MPI_Finalize, by any protocol.
	inMPI atomic.Bool
	// examined counts the bytes of the rank's output that have been searched for a failure to connect.
	examined atomic.Int64

	turn   sync.Mutex    // guards the rest
	holder *net.TCPConn  // the last connection that was let in
	served chan struct{} // closed when all of the holder's requests are
}

// serve answers a rank until it hangs up or sends what cannot be read. Each of its programs begins in PMI-1, though
// the first may have got as far as PMI-2 already.
func (l *link) serve(requests *bufio.Reader, replies io.Writer, inPMI2 bool) {
	for ; inPMI2 || pmi1.Serve(l.client, requests, replies); inPMI2 = false {
		if !pmi2.Serve(l.client, requests, replies) {
			return
		}
	}
}

// links are those of a node's ranks, in all worlds. The methods may be called concurrently.
type links struct {
	byRank  sync.Map
	open    context.Context
	hangUp  context.CancelFunc
	serving sync.WaitGroup
}

func newLinks() *links {
	all := new(links)
	all.open, all.hangUp = context.WithCancel(context.Background())
	return all
}

// add reports false if the rank has a link already.
func (all *links) add(l *link) bool {
	_, exists := all.byRank.LoadOrStore(l.rank, l)
	return !exists
}

// of returns nil for a rank that has not been attached on this node.
func (all *links) of(rank placement.RankID) *link {
	found, _ := all.byRank.Load(rank)
	l, _ := found.(*link)
	return l
}

func (all *links) setInMPI(rank placement.RankID, inMPI bool) {
	if l := all.of(rank); l != nil {
		l.inMPI.Store(inMPI)
	}
}

// use runs serve in the background, and closes the socket when that returns or the links are closed.
func (all *links) use(socket io.Closer, serve func()) {
	all.serving.Go(func() {
		defer socket.Close()
		defer context.AfterFunc(all.open, func() { socket.Close() })()
		serve()
	})
}

func (all *links) close() {
	all.hangUp()
	all.serving.Wait()
}

// connect starts serving a link on a socket, and returns the rank's end.
func (all *links) connect(l *link) (*os.File, error) {
	ours, theirs, err := socketPair()
	if err == nil {
		all.use(ours, func() { l.serve(bufio.NewReader(ours), ours, false) })
	}
	return theirs, err
}

// socketPair returns one end for Go's poller and one that blocks, as MPICH expects.
func socketPair() (ours, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	if err := unix.SetNonblock(fds[0], true); err != nil {
		return nil, nil, errors.Join(err, unix.Close(fds[0]), unix.Close(fds[1]))
	}
	return os.NewFile(uintptr(fds[0]), "pmi"), os.NewFile(uintptr(fds[1]), "pmi"), nil
}
