package pmi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gorun/internal/pmi/kvs"
	"gorun/internal/pmi/pmi1"
	"gorun/internal/pmi/pmi2"
	"gorun/internal/protocol"
	"gorun/internal/sys/descriptor"
	"gorun/placement"
	"gorun/pmixbind"
)

const (
	// spareCallers is how many connections, beyond one for each rank, may be open without having named a rank. There is
	// no limit on time, since a debugger may hold a rank in the middle of its greeting.
	spareCallers = 128
	// maxGreeting is how many bytes a connection may send until it has named a rank.
	maxGreeting = 4096
	// acceptPause lets some descriptors be closed, after they have run out.
	acceptPause = 50 * time.Millisecond
)

// A port is where a node's ranks, of all worlds, connect to PMI-1 and PMI-2 if they get no descriptor. Each names
// itself by PMI_ID, which is its number in the job.
type port struct {
	listener net.Listener
	links    *links

	mu      sync.Mutex     // guards the rest
	callers []*net.TCPConn // those that are not yet a rank's, oldest first
	ranks   int
}

// openPort listens until the links are closed.
func openPort(links *links) (*port, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false) // the kernel is asked about TCP sockets
	listener, err := config.Listen(links.open, "tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	if err := checkPeersAreKnown(listener.Addr().(*net.TCPAddr)); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	p := &port{listener: listener, links: links}
	links.use(listener, p.accept)
	return p, nil
}

// checkPeersAreKnown fails where nothing would keep other users out. Unlike PMIx, PMI has no room for a secret.
func checkPeersAreKnown(address *net.TCPAddr) error {
	conn, err := net.DialTCP("tcp4", nil, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if peerOf(conn) == pmixbind.UnknownPeer {
		return errors.New("the kernel does not tell which user a connection comes from (load its module tcp_diag)")
	}
	return nil
}

func peerOf(conn *net.TCPConn) (peer pmixbind.Peer) {
	descriptor.Use(conn, func(fd uintptr) { peer = pmixbind.PeerOf(fd) })
	return peer
}

// expect returns the variables that lead a rank to the port.
func (p *port) expect(rank placement.RankID) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ranks++
	return []string{fmt.Sprint("PMI_PORT=", p.listener.Addr()), fmt.Sprint("PMI_ID=", rank)}
}

func (p *port) accept() {
	for {
		accepted, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		if conn := accepted.(*net.TCPConn); peerOf(conn) == pmixbind.OwnUser {
			p.addCaller(conn)
			p.links.use(conn, func() { p.serve(conn) })
		} else {
			conn.Close()
		}
	}
}

// addCaller makes room by dropping the oldest, which is the least likely to be a rank.
func (p *port) addCaller(conn *net.TCPConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.callers) == p.ranks+spareCallers {
		p.callers[0].Close()
		p.callers = p.callers[1:]
	}
	p.callers = append(p.callers, conn)
}

func (p *port) removeCaller(conn *net.TCPConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.callers = slices.DeleteFunc(p.callers, func(caller *net.TCPConn) bool { return caller == conn })
}

// serve lets a connection act as a rank only once it has sent the whole greeting of PMI-1 or PMI-2.
func (p *port) serve(conn *net.TCPConn) {
	requests, served := bufio.NewReaderSize(conn, maxGreeting), make(chan struct{})
	defer close(served)
	l, inPMI2 := p.greet(requests, conn)
	admitted := l != nil && l.take(conn, served)
	p.removeCaller(conn)
	switch {
	case admitted:
		l.serve(requests, conn, inPMI2)
	case l != nil:
		l.report(protocol.Unconnected{Rank: l.rank, Why: "started an MPI program while another of its own had " +
			"not called MPI_Finalize, so gorun has turned the second away"})
	default:
		slog.Debug("dropped a connection to the PMI port that named no rank of this node")
	}
}

// greet returns the link that a connection asks for, or nil.
func (p *port) greet(requests *bufio.Reader, replies io.Writer) (l *link, inPMI2 bool) {
	identify := func(id int) *kvs.Client {
		if l = p.links.of(placement.RankID(id)); l == nil {
			return nil
		}
		return l.client
	}
	ok, inPMI2 := pmi1.Greet(requests, replies, identify)
	if inPMI2 {
		ok = pmi2.Greet(requests, identify)
	}
	if !ok {
		return nil, false
	}
	return l, inPMI2
}

// take makes a connection the link's holder, unless another of the rank's programs is alive and in MPI.
func (l *link) take(conn *net.TCPConn, served chan struct{}) bool {
	l.turn.Lock()
	defer l.turn.Unlock()
	if l.inMPI.Load() && (l.holder == nil || !hasHungUp(l.holder)) {
		return false
	}
	if l.holder != nil {
		// A program that has finalized may live on, or its child may hold the connection.
		_ = l.holder.CloseRead() // fails if it is closed already
		<-l.served
	}
	l.holder, l.served = conn, served
	l.inMPI.Store(true)
	return true
}

// hasHungUp asks the kernel, since the connection's reader may not have got to its end yet.
func hasHungUp(conn *net.TCPConn) bool {
	hungUp := true
	descriptor.Use(conn, func(fd uintptr) {
		info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		hungUp = err == nil && info.State != unix.BPF_TCP_ESTABLISHED
	})
	return hungUp
}
