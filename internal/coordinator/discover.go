package coordinator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/node/gpu"
	"gorun/internal/protocol"
	"gorun/internal/rank/tuning"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// This file holds what is asked of the nodes before a job.

// Absent returns the hardware that all the nodes lack. All ranks are tuned alike, wherever they start or are spawned.
func (c *Cluster) Absent() tuning.Absent { return c.absent }

// FindGPUs adds to the topologies of [Cluster.Nodes] the GPUs that a program with this environment
// could use. Where a scheduler has set the vendor's variable for a node's agent, that counts instead.
func (c *Cluster) FindGPUs(ctx context.Context, environ []string) error {
	return c.askForHellos(ctx, protocol.FindGPUs{Environ: gpu.Variables(environ)})
}

// FindDevices adds to the topologies of [Cluster.Nodes] their I/O devices, and the distances of their NUMA nodes.
func (c *Cluster) FindDevices(ctx context.Context) error {
	return c.askForHellos(ctx, protocol.FindDevices{})
}

func (c *Cluster) askForHellos(ctx context.Context, command protocol.Command) error {
	if c.used.Load() {
		return errUsed
	}
	c.agents.Broadcast(command)
	return c.awaitHellos(ctx, nil)
}

// A Turn is a job's place among those that wait for the same CPUs.
type Turn struct {
	// Arrival is when the job began to wait. What earlier jobs await counts as leased.
	Arrival time.Time
	// Awaited, if set, has the CPUs on each node that later jobs are to leave to this one. That lapses when
	// the job starts, or a few seconds after the call.
	Awaited []cpuset.CPUs
}

// Lease takes the cores of a plan's bound ranks, and its GPUs, until the job ends, in place of any taken before;
// a nil plan takes none. If the user's other jobs have some of them, and the plan is not Contended, it reports false.
// Either way [Cluster.Nodes] then shows their leases, to plan again from. The zero Turn waits in no line.
func (c *Cluster) Lease(ctx context.Context, plan *placement.Plan, turn Turn) (granted bool, err error) {
	claim := protocol.Claim{Arrival: turn.Arrival, Awaited: turn.Awaited}
	switch {
	case c.used.Load():
		return false, errUsed
	case plan != nil && len(plan.Nodes) != len(c.nodes), turn.Awaited != nil && len(turn.Awaited) != len(c.nodes):
		return false, errors.New("the plan is for other nodes than the cluster's")
	case plan != nil:
		claim.CPUs, claim.GPUs, claim.Force = plan.Claims(), plan.GPUClaims(), plan.Contended != ""
	}
	c.agents.Broadcast(claim)
	granted = true
	err = c.awaitAll(ctx, nil, func(node *placement.Node, answer protocol.Event) {
		claimed, _ := answer.(protocol.Claimed)
		node.Leases = claimed.Others
		granted = granted && claimed.Granted
	})
	return granted && err == nil, err
}

// LeasesChanged delivers a value when the leases on some node may have changed since a call of
// [Cluster.Lease] that awaited CPUs there.
func (c *Cluster) LeasesChanged() <-chan struct{} { return c.inbox.leasesChanged }

func (c *Cluster) awaitHellos(ctx context.Context, waiting func(hosts []string)) error {
	var topologies []*placement.Topology // nodes that share one are planned for once
	machines := map[string]string{}
	c.absent = tuning.Everything
	err := c.awaitAll(ctx, waiting, func(node *placement.Node, answer protocol.Event) {
		hello, _ := answer.(protocol.Hello)
		like := lists.Intern(&topologies, hello.Topology)
		node.Topology = topologies[like]
		node.Allowed, node.Cgroup, node.CPUQuota = hello.Allowed, hello.Cgroup, hello.CPUQuota
		machines[node.Name] = hello.Machine
		c.absent &= hello.Absent
	})
	if err != nil {
		return err
	}
	names := lists.Map(c.nodes, func(node placement.Node) string { return node.Name })
	if err := hostlist.CheckDistinct(names, func(name string) string { return machines[name] }); err != nil {
		return errors.Join(err, c.Close())
	}
	return nil
}

// awaitAll takes an answer from every node. A failure closes the cluster, or answers would be out of step.
func (c *Cluster) awaitAll(
	ctx context.Context, waiting func(hosts []string), take func(*placement.Node, protocol.Event),
) (err error) {
	progress := time.NewTicker(time.Second)
	defer progress.Stop()
	for missing := len(c.nodes); missing > 0 && err == nil; {
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-progress.C:
			if waiting != nil {
				waiting(c.silentHosts())
			}
		case r := <-c.inbox.reports.Out():
			node := &c.nodes[r.node]
			switch event := r.event.(type) {
			case protocol.Failed:
				err = fmt.Errorf("%s: %s", c.hosts[r.node], event.Message)
			case protocol.Lost:
				err = fmt.Errorf("cannot use %s: %s", c.hosts[r.node], event.Reason)
			case protocol.Signalled:
				err = agentSignalled(c.hosts[r.node], event)
			default:
				take(node, event)
				missing--
			}
		}
	}
	if err != nil {
		_ = c.Close() // it cannot fail
	}
	return err
}

func (c *Cluster) silentHosts() (hosts []string) {
	for _, node := range c.nodes {
		if node.Topology == nil {
			hosts = append(hosts, node.Name)
		}
	}
	return hosts
}
