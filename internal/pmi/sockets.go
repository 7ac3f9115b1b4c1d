package pmi

import (
	"bufio"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"gorun/internal/lists"
	"gorun/internal/pmi/kvs"
	"gorun/internal/pmi/pmi1"
	"gorun/internal/pmi/pmi2"
	"gorun/internal/protocol"
	"gorun/placement"
)

// pmiServer serves PMI-1 and PMI-2 to a world's local ranks, over a socket for each.
type pmiServer struct {
	world   *kvs.World
	readers sync.WaitGroup
	closed  chan struct{}

	mu       sync.Mutex // guards the rest
	sockets  map[placement.RankID]*os.File
	segments []string // that the local ranks have published
}

func newPMIServer(n *Namespace, topologyFile func() string) *pmiServer {
	job := kvs.Config{
		Name: n.world.Name, Nodes: n.hostOfRank, Universe: n.world.Universe, Values: n.world.Values,
		Local: slices.Sorted(maps.Keys(n.localRanks)), TopologyFile: topologyFile,
		Apps: lists.Map(n.world.Members, func(member protocol.Member) placement.AppID { return member.App }),
	}
	if n.world.NoUniverse {
		job.Universe = kvs.NoUniverse
	}
	if n.world.First > 0 {
		parent, _ := n.server.procOf(n.world.Parent)
		job.Parent = parent.world.Name
	}
	closed := make(chan struct{})
	return &pmiServer{
		world: kvs.NewWorld(job, pmiHost{n}, closed), closed: closed, sockets: map[placement.RankID]*os.File{},
	}
}

// connect starts serving a rank and returns its end of the socket.
func (p *pmiServer) connect(rank placement.RankID) (*os.File, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sockets[rank] != nil {
		return nil, fmt.Errorf("rank %d is already attached", rank)
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, fmt.Errorf("making the PMI socket of rank %d: %w", rank, err)
	}
	p.sockets[rank] = ours
	p.readers.Go(func() { p.serve(rank, ours) })
	return theirs, nil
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

// serve answers a rank until it hangs up or sends what cannot be read. Each of its programs begins in PMI-1.
func (p *pmiServer) serve(rank placement.RankID, socket *os.File) {
	defer socket.Close()
	client, requests := p.world.Client(rank), bufio.NewReader(socket)
	for pmi1.Serve(client, requests, socket) {
		if !pmi2.Serve(client, requests, socket) {
			return
		}
	}
}

func (p *pmiServer) close() {
	p.mu.Lock()
	select {
	case <-p.closed:
	default:
		close(p.closed)
	}
	for _, socket := range p.sockets {
		_ = socket.Close() // its reader may have closed it already
	}
	p.mu.Unlock()
	p.readers.Wait()
}
