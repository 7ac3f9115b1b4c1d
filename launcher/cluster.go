// Package launcher runs a [placement.Plan]: it starts every rank inside its mask, serves MPI, forwards input, output
// and signals, and ends the whole job when a part of it fails.
//
// A program takes three steps. [Connect] or [ConnectTo] returns a [Cluster]. [placement.Map] makes a plan from
// [Cluster.Nodes]. [Cluster.Run], or [Cluster.Start] and [Execution.Wait], runs a [Job] with that plan.
//
// Like os/exec, the package leaves the calling process alone, and any number of jobs can run at once. An agent on each
// node does the work. This machine's agent is a child process: the calling executable, run again with an argument that
// makes it an agent while this package is initialised. Its main function never starts.
//
// Each step of a launch goes to the default logger of log/slog, at the debug level.
package launcher

import (
	"context"
	"fmt"
	"time"

	"gorun/internal/coordinator"
	"gorun/internal/node/hwloc"
	"gorun/internal/scheduler"
	"gorun/placement"
)

// A Cluster is a set of nodes that stand ready for one job.
type Cluster struct{ nodes *coordinator.Cluster }

// Connect starts an agent on this machine, as the node "localhost", and asks what hardware it has.
func Connect(ctx context.Context) (*Cluster, error) {
	return ConnectTo(ctx, Remote{Hosts: []string{"localhost"}})
}

// Remote says which hosts a job needs, and how to start an agent on each.
type Remote struct {
	// Hosts are distinct machines. Outside Slurm, one of them may be this machine, which needs no ssh.
	Hosts []string
	// Slurm says that the hosts are nodes of the current allocation, to be reached with srun.
	Slurm bool
	// NoKill is for a job with Job.NoKill: the other agents go on when Slurm takes a node out of the allocation.
	NoKill bool
	// Starter, if set, is the command by which the current job's scheduler starts the agents, in place of ssh:
	// "qrsh", "pbs_tmrsh", "pbsdsh", "blaunch" or "flux".
	Starter string
	// SSH, if set, is the command to use in place of ssh. The host and the remote command follow it.
	SSH []string
	// AgentPath is where the hosts have a gorun command that speaks this package's version of the protocol.
	// The default is to search PATH.
	AgentPath string
	// Timeout is how long a host may be silent, at the start or later. The default is 30 seconds.
	Timeout time.Duration
	// Parallel bounds the ssh logins under way at a time.
	// The default is 10, beyond which an sshd starts to drop them.
	Parallel int
}

// ConnectTo starts an agent on each host, and asks what hardware it has.
func ConnectTo(ctx context.Context, remote Remote) (*Cluster, error) {
	nodes, err := coordinator.Connect(ctx, coordinator.Remote{
		Hosts: remote.Hosts, Slurm: remote.Slurm, NoKill: remote.NoKill, Starter: scheduler.Starter(remote.Starter),
		SSH: remote.SSH, AgentPath: remote.AgentPath, Timeout: remote.Timeout, Parallel: remote.Parallel,
	})
	if err != nil {
		return nil, public(err)
	}
	return &Cluster{nodes}, nil
}

// Nodes returns the nodes as their own kernels describe them, to make a plan from.
func (c *Cluster) Nodes() []placement.Node { return c.nodes.Nodes() }

// FindGPUs adds to the topologies of [Cluster.Nodes] the GPUs that a program with this environment could use.
// Where a scheduler has set a variable such as CUDA_VISIBLE_DEVICES for a node's agent, that counts instead.
func (c *Cluster) FindGPUs(ctx context.Context, environ []string) error {
	return public(c.nodes.FindGPUs(ctx, environ))
}

// FindDevices adds to the topologies of [Cluster.Nodes] the devices that ranks can be placed beside. It is needed only
// if [placement.Request.UsesDevices].
func (c *Cluster) FindDevices(ctx context.Context) error { return public(c.nodes.FindDevices(ctx)) }

// Lease keeps the user's other jobs off the cores of a plan's bound ranks, and off its GPUs, until the job ends.
// It replaces any earlier lease, and a nil plan takes nothing. If other jobs hold some of those cores or GPUs, and the
// plan is not Contended, it reports false. Either way [Cluster.Nodes] then shows their leases, to plan again from.
func (c *Cluster) Lease(ctx context.Context, plan *placement.Plan) (granted bool, err error) {
	granted, err = c.nodes.Lease(ctx, plan, coordinator.Turn{})
	return granted, public(err)
}

// Close stops the agents. It does nothing once a job has been started: cancel the job's context to end that.
func (c *Cluster) Close() error { return c.nodes.Close() }

// ReadTopology reads the file that `lstopo FILE.xml` writes, to plan for a machine without asking it.
func ReadTopology(path string) (*placement.Topology, error) {
	topology, _, err := hwloc.FromFile(path)
	if err != nil {
		return nil, fmt.Errorf("topology %.80q: %w", path, err)
	}
	return topology, nil
}
