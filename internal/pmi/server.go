// Package pmi joins the ranks of a job into one MPI world. It cannot know which library a program
// uses, so it offers every rank both PMIx, for Open MPI, and PMI-1 and PMI-2, for MPICH and others.
package pmi

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"gorun/internal/protocol"
	"gorun/internal/rank/program"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/executable"
	"gorun/placement"
	"gorun/placement/cpuset"
	"gorun/pmixbind"
)

// Config describes one node's server.
type Config struct {
	Node     placement.NodeID
	Hostname string // as in World.Hosts
	Dir      string // private to the job; the caller makes it before the first rank starts, and removes it
	// Programs are those that the job starts with, whose libpmix the server should use too.
	Programs []program.Program
	// Finder looks for the executables of those programs, and of the worlds that are registered.
	Finder *executable.Finder
	// Report tells the coordinator what a rank does, before the rank gets its reply. It must not wait.
	Report func(protocol.Event)
	// Leftovers is told, as globs, of the files that Close would remove.
	// Both functions are called from any goroutine, but not before Register.
	Leftovers func(pattern string)
}

// Server serves the ranks of one node. Its methods other than Examine, and its namespaces', must not be called
// concurrently.
type Server struct {
	config     Config
	pmix       *pmixbind.Server
	links      *links
	port       *port // nil unless the job asks for it
	segments   *segmentDir
	topology   *sharedTopology
	pending    pending
	firstWorld string
	// worlds are in the order of their registration. A refused spawn stays here, and the next reuses its rank numbers.
	worlds       []*Namespace
	checkVersion sync.Once
	hasAborted   atomic.Bool
	dead         sync.Map // has the placement.RankID of each rank that has died
	namespaces   sync.Map // *Namespace by the name of its world; libpmix's calls read it
}

// LocalRanks is a node's part of a world.
type LocalRanks struct {
	Topology       *placement.Topology
	Masks          []cpuset.CPUs // by local rank
	Bound          []bool        // by local rank
	Oversubscribed bool
	Programs       []program.Program // by AppID
	// Running are the ranks of earlier worlds that are still on the node, by their numbers in the job.
	Running []placement.RankID
}

// A Namespace is a world as one node's server knows it.
type Namespace struct {
	server *Server
	world  protocol.World
	// hosts are those that have ranks, numbered from 0 in the order of their first, as MPI libraries expect.
	hosts      []string
	hostOfRank []placement.NodeID
	localRanks map[placement.RankID]int // by rank within the world
	defaults   []string
	programs   [][]string // variables, by AppID
	pmi        *pmiWorld
}

// NewName returns a name for a world. It is a secret: where the kernel does not tell whose a
// connection is, only the name keeps other users out of the job.
func NewName() string { return "gorun-" + rand.Text() }

// Serve starts serving. A process can have one Server at a time. Call it from a thread that is not
// bound to a rank's CPUs, because libpmix's threads inherit the binding.
func Serve(config Config) (s *Server, err error) {
	segments := &segmentDir{}
	s = &Server{config: config, links: newLinks(), segments: segments, topology: newSharedTopology(segments)}
	s.pending.fences = map[string][]func(protocol.FenceDone){}
	s.pending.requests = map[protocol.RequestID]pmixbind.Reply{}
	s.topology.anticipate(config.Finder, config.Programs)
	s.pmix, err = pmixbind.Start(pmixbind.Config{
		Hostname: config.Hostname, Dir: config.Dir, Library: findLibpmix(config.Finder, config.Programs),
		Host: pmixHost{s}, Dynamics: pmixHost{s}, Services: pmixHost{s},
	})
	if err != nil {
		s.topology.close()
		return nil, err
	}
	return s, nil
}

// Register makes a world known, even if none of its ranks is local.
func (s *Server) Register(world protocol.World, local LocalRanks) (*Namespace, error) {
	if world.PMIPort && s.port == nil {
		var err error
		if s.port, err = openPort(s.links); err != nil {
			return nil, fmt.Errorf("cannot serve --pmi-port on %s: %w", s.config.Hostname, err)
		}
	}
	if s.firstWorld == "" {
		s.firstWorld = world.Name
		s.segments.create(s.config.Leftovers)
	}
	n := &Namespace{
		server: s, world: world, defaults: s.defaults(local.Oversubscribed), localRanks: map[placement.RankID]int{},
		hostOfRank: make([]placement.NodeID, len(world.Members)),
	}
	hostNumbers := map[placement.NodeID]placement.NodeID{}
	for rank, member := range world.Members {
		if _, seen := hostNumbers[member.Node]; !seen {
			hostNumbers[member.Node] = placement.NodeID(len(n.hosts))
			n.hosts = append(n.hosts, world.Hosts[member.Node])
		}
		n.hostOfRank[rank] = hostNumbers[member.Node]
		if member.Node == s.config.Node {
			n.localRanks[placement.RankID(rank)] = len(n.localRanks)
		}
	}
	if world.FaultTolerant {
		n.defaults = append(n.defaults, faultTolerance...)
	}
	n.programs = describePrograms(world, local.Programs)
	n.pmi = newPMIWorld(n, n.topologyFile(local.Programs))
	s.namespaces.Store(world.Name, n)
	s.config.Leftovers(hashedSegments(world.Name))
	job := n.pmixJob(local)
	job.Topology = n.topologyXML(local.Programs)
	s.worlds = append(s.worlds, n)
	return n, s.pmix.Register(job)
}

// namespace returns nil for a name that no world has.
func (s *Server) namespace(name string) *Namespace {
	found, _ := s.namespaces.Load(name)
	namespace, _ := found.(*Namespace)
	return namespace
}

// procOf returns the world of one of the job's ranks, and the rank's name in PMIx.
func (s *Server) procOf(rank placement.RankID) (n *Namespace, proc pmixbind.Proc) {
	for _, n = range slices.Backward(s.worlds) {
		if n.world.First <= rank {
			break
		}
	}
	return n, pmixbind.Proc{Namespace: n.world.Name, Rank: pmixbind.Rank(rank - n.world.First)}
}

// Attach prepares for a local rank to start, by its number in the job. It returns an environment with all
// that the MPI libraries read, less what an outer launcher left there. The file must become the
// rank's descriptor fd, and the caller closes it after the fork. It is nil for a rank that is to use the port.
func (n *Namespace) Attach(id placement.RankID, inherited []string, fd int) (env []string, socket *os.File, err error) {
	rank := id - n.world.First
	if _, local := n.localRanks[rank]; !local {
		return nil, nil, fmt.Errorf("rank %d is not on this node", id)
	}
	proc := pmixbind.Proc{Namespace: n.world.Name, Rank: pmixbind.Rank(rank)}
	env = environ.Default(n.environ(rank, inherited), n.programs[n.world.Members[rank].App]...)
	if env, err = n.server.pmix.Environ(proc, env); err != nil {
		return nil, nil, err
	}
	link := &link{rank: id, client: n.pmi.Client(rank), report: n.server.config.Report, byPort: n.world.PMIPort}
	if !n.server.links.add(link) {
		return nil, nil, fmt.Errorf("rank %d is already attached", id)
	}
	if link.byPort {
		return append(env, n.server.port.expect(id)...), nil, nil
	}
	if socket, err = n.server.links.connect(link); err != nil {
		return nil, nil, fmt.Errorf("making the PMI socket of rank %d: %w", id, err)
	}
	return append(env, fmt.Sprint("PMI_FD=", fd)), socket, nil
}

func (s *Server) initialized(rank placement.RankID) {
	s.links.setInMPI(rank, true)
	s.config.Report(protocol.Initialized{Rank: rank})
}

func (s *Server) finalized(rank placement.RankID) {
	s.links.setInMPI(rank, false)
	s.config.Report(protocol.Finalized{Rank: rank})
}

// Close stops serving and removes the job's shared memory. Call it after the ranks have ended.
func (s *Server) Close() (err error) {
	s.links.close()
	for _, n := range s.worlds {
		err = errors.Join(err, removeMPICHSegments(n.world.Name, n.pmi.segments))
	}
	// A failure to close is no reason to fail the job: all the files that libpmix would have removed
	// are in our two directories.
	_ = s.pmix.Close()
	s.topology.close()
	return errors.Join(err, s.segments.remove())
}
