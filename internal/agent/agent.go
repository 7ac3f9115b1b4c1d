// Package agent runs one node's ranks. It acts and reports; the coordinator decides.
package agent

import (
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"gorun/internal/agent/cleanup"
	"gorun/internal/node/cgroup"
	"gorun/internal/node/gpu"
	"gorun/internal/node/hwloc"
	"gorun/internal/node/lease"
	"gorun/internal/observe"
	"gorun/internal/pmi"
	"gorun/internal/protocol"
	"gorun/internal/rank/program"
	"gorun/internal/rank/tuning"
	"gorun/internal/sys/descriptor"
	"gorun/internal/sys/executable"
	"gorun/internal/sys/exitcode"
	"gorun/internal/sys/process"
	"gorun/internal/sys/procfs"
	"gorun/placement"
)

// An Uplink leads to the coordinator. Many goroutines use it at once.
type Uplink interface {
	// Report delivers an event. It never waits for output.
	Report(protocol.Event)
	// Write delivers output, and blocks for as long as the output's reader does. It does not keep the data.
	Write(protocol.Output)
}

// Config tells an agent which node it serves.
type Config struct {
	Node placement.NodeID
	Host string // as MPI libraries are to know it
	// Remote says that the coordinator is on another host, or in another Slurm step.
	Remote bool
	// MaskOf is the process whose affinity mask bounds the job.
	MaskOf int
	// StepEnviron is the environment that srun was given, if srun started this agent.
	StepEnviron []string
	// StepSignals then has the signals that this process gets, which are meant for the ranks.
	StepSignals <-chan syscall.Signal
}

// node is what an agent has before it has a job.
type node struct {
	Config
	up       Uplink
	topology *placement.Topology
	absent   tuning.Absent // on all the job's nodes
	leases   lease.Table
	// queued says that the job has waited in line for its lease, so that other jobs may be waiting behind it.
	queued bool
	// watching says that the coordinator waits to hear of a change in the leases. It first did so at watchedSince.
	watching     bool
	watchedSince time.Time
	// inherited holds the descriptors that the coordinator's caller left open, if that caller is on this node.
	inherited []int
	// key tells this job from the other jobs on the node.
	key string
	// dir is the job's temporary directory, which is made only when there is a job.
	dir string
	// finder knows the programs of the ranks that are about to start.
	finder executable.Finder
	// awaitServer waits for the PMI server to start. It is nil until the programs are known.
	awaitServer func() (*pmi.Server, error)
	cleanup     *cleanup.Process // nil until a job is prepared, or waits in line
	usesMPI     atomic.Bool
	// watch has the job's observers, for the PMI server's goroutines. It is set before any rank is registered.
	watch atomic.Pointer[observe.Watch]
}

// Serve describes this node and then runs one job. If the commands end early, so does the job.
//
// It needs a process to itself: it adopts and kills orphans, and libpmix has one server for a process.
func Serve(config Config, commands <-chan protocol.Command, up Uplink) {
	n := &node{Config: config, up: up, key: rand.Text()}
	if !config.Remote {
		n.inherited = descriptor.Inherited()
	}
	first, err := n.awaitJob(commands)
	if first != nil {
		newJob(n, *first).run(*first, commands)
		return
	}
	if err != nil {
		up.Report(failure(err))
	}
	n.leases.Close()
	if n.cleanup != nil {
		n.cleanup.Close()
		n.cleanup.Stop()
	}
}

func (n *node) startCleanup() (err error) {
	if n.cleanup != nil {
		return nil
	}
	if n.cleanup, err = cleanup.Start(); err != nil {
		return err
	}
	cleanup.RemoveAbandoned()
	return nil
}

// startServer starts the PMI server in the background, since starting libpmix takes as long as discovering the node.
func (n *node) startServer(programs []program.Program) {
	if n.awaitServer != nil || len(programs) == 0 {
		return
	}
	temp := os.TempDir()
	if _, err := os.Stat(temp); errors.Is(err, os.ErrNotExist) { // other launchers run in spite of a stale TMPDIR
		temp = "/tmp"
	}
	n.dir, _ = filepath.Abs(filepath.Join(temp, "gorun-"+rand.Text()[:10])) // prepare reports a bad path
	n.awaitServer = sync.OnceValues(func() (*pmi.Server, error) {
		server, err := pmi.Serve(pmi.Config{
			Node: n.Node, Hostname: n.Host, Dir: n.mpiDir(), Programs: programs, Finder: &n.finder,
			Report: n.reportMPI, Leftovers: func(pattern string) { n.cleanup.Pattern(pattern) },
		})
		if err == nil {
			slog.Debug("PMIx server started")
		}
		return server, err
	})
	go n.awaitServer() //nolint:errcheck // the next caller of awaitServer gets the error
}

// mpiDir returns the directory for MPI's files. It is not the job's directory itself, because Open MPI has libpmix
// empty it as soon as a rank dies.
func (n *node) mpiDir() string { return filepath.Join(n.dir, "mpi") }

func (n *node) reportMPI(event protocol.Event) {
	if initialized, ok := event.(protocol.Initialized); ok {
		n.usesMPI.Store(true)
		defer n.watch.Load().EnteredMPI(initialized.Rank) // after the report, since it may wait
	}
	n.up.Report(event)
}

// awaitJob answers what the coordinator asks while it plans. It returns nil if no job comes.
func (n *node) awaitJob(commands <-chan protocol.Command) (*protocol.Prepare, error) {
	var hello protocol.Hello
	var err error
	for command := range n.watchingLeases(commands) {
		switch command := command.(type) {
		case protocol.Discover:
			n.startServer(command.Programs)
			if hello, err = n.discover(); err != nil {
				return nil, err
			}
			n.up.Report(hello)
		case protocol.FindGPUs:
			asker := program.Program{Env: command.Environ, Keep: gpu.UsersVariables(command.Environ)}
			if hello.Topology, err = gpu.Discover(hello.Topology, n.withOwnHostVariables(asker)); err != nil {
				return nil, err
			}
			n.up.Report(hello)
		case protocol.FindDevices:
			if hello.Topology, err = hwloc.WithDevices(hello.Topology); err != nil {
				return nil, err
			}
			n.up.Report(hello)
		case protocol.Claim:
			n.up.Report(n.claim(command, hello.Topology))
			if n.queued = !command.Arrival.IsZero(); n.queued {
				// Starting it now spares the job that delay when its turn comes. After a failure, prepare tries again.
				_ = n.startCleanup()
			}
		case protocol.Prepare:
			if n.queued {
				n.finder.Forget() // the job may have waited for hours
			}
			n.startServer(command.Programs)
			n.topology, n.absent = hello.Topology, command.Absent
			n.leases.StopWaiting()
			return &command, nil
		}
	}
	return nil, nil
}

func (n *node) discover() (protocol.Hello, error) {
	slog.Debug("discovering the node")
	mask, err := process.Mask(n.MaskOf)
	if err != nil {
		return protocol.Hello{}, err
	}
	topology, permitted, err := hwloc.Discover()
	return protocol.Hello{
		Topology: topology, Allowed: mask.Intersect(permitted), Cgroup: permitted, CPUQuota: cgroup.Quota(),
		Machine: procfs.Machine(), Absent: tuning.Survey(os.DirFS("/")),
	}, err
}

func failure(err error) protocol.Failed {
	return protocol.Failed{Status: exitcode.OfStart(err), Message: err.Error()}
}
