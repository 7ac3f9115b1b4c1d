package coordinator

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"gorun/internal/hostlist"
	"gorun/internal/protocol"
	"gorun/internal/queue"
	"gorun/internal/rank/tuning"
	"gorun/internal/transport"
	"gorun/placement"
)

// A Cluster is a set of nodes that stand ready for one job.
type Cluster struct {
	nodes []placement.Node
	// hosts are the nodes' names as MPI libraries know them.
	hosts  []string
	absent tuning.Absent
	agents *transport.Agents
	inbox  *inbox
	used   atomic.Bool
	close  func()
}

var errUsed = errors.New("the cluster is closed, or has had its job")

func connect(ctx context.Context, remote Remote, routes []transport.Route) (*Cluster, error) {
	programs, err := withAbsoluteDirs(remote.Programs)
	if err != nil {
		return nil, err
	}
	c := &Cluster{}
	for _, host := range remote.Hosts {
		c.nodes = append(c.nodes, placement.Node{Name: host})
		c.hosts = append(c.hosts, hostlist.RealName(host))
	}
	c.inbox = &inbox{hosts: c.hosts, reports: queue.New[report](), leasesChanged: make(chan struct{}, 1)}
	c.agents = transport.Start(transport.Config{
		Hosts: c.hosts, Routes: routes, InProcess: remote.InProcess,
		Timeout:  cmp.Or(max(remote.Timeout, 0), defaultHostTimeout),
		Parallel: cmp.Or(max(remote.Parallel, 0), defaultParallel),
	}, c.inbox)
	c.close = sync.OnceFunc(func() {
		c.agents.Close()
		c.inbox.reports.Discard()
	})
	c.agents.Broadcast(protocol.Discover{Programs: programs})
	if err := c.awaitHellos(ctx, remote.Waiting); err != nil {
		return nil, err
	}
	return c, nil
}

// Nodes returns the nodes as their own kernels describe them, to make a plan from.
func (c *Cluster) Nodes() []placement.Node {
	return slices.Clone(c.nodes)
}

// Close stops the agents. It does nothing once a job has been started: cancel its context to end that.
func (c *Cluster) Close() error {
	if !c.used.Swap(true) {
		c.close()
	}
	return nil
}
