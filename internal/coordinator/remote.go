package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"gorun/internal/hostlist"
	"gorun/internal/rank/program"
	"gorun/internal/scheduler"
	"gorun/internal/transport"
	"gorun/placement"
)

// Remote says which hosts a job needs, and how to start an agent on each. The fields that launcher.Remote has too are
// documented there.
type Remote struct {
	Hosts     []string
	Slurm     bool
	NoKill    bool
	Starter   scheduler.Starter
	SSH       []string
	AgentPath string
	Timeout   time.Duration
	Parallel  int

	// Programs, if set, are those that the job will run. The nodes then prepare for them while they are
	// being discovered, which saves a few milliseconds.
	Programs []program.Program
	// Idle says that the agents will only describe their nodes and hold the leases.
	Idle bool
	// InProcess runs this machine's agent in this process: see transport.Config.
	InProcess bool
	// Waiting, if set, is told each second which hosts have yet to answer.
	Waiting func(hosts []string)
}

const (
	defaultHostTimeout = 30 * time.Second
	defaultParallel    = 10
)

// Connect starts an agent on each host, and asks what it has.
func Connect(ctx context.Context, remote Remote) (*Cluster, error) {
	routes, err := remote.routes()
	if err != nil {
		return nil, err
	}
	return connect(ctx, remote, routes)
}

func (r Remote) routes() (routes []transport.Route, err error) {
	agentPath := cmp.Or(r.AgentPath, "gorun")
	if err := r.check(agentPath); err != nil {
		return nil, err
	}
	if r.Slurm {
		return transport.Srun(r.Hosts, agentPath, r.NoKill, r.Idle), nil
	}
	routeTo, err := r.router(agentPath)
	if err != nil {
		return nil, err
	}
	self, _ := os.Hostname() // without one, only "localhost" is this machine
	var local []string
	for node, host := range r.Hosts {
		if hostlist.IsLocal(host, self) {
			local = append(local, host)
		} else {
			routes = append(routes, routeTo(host, placement.NodeID(node)))
		}
	}
	if len(local) > 1 {
		return nil, &hostlist.AliasError{Groups: [][]string{local}}
	}
	return routes, nil
}

// router returns what makes the route to another machine.
func (r Remote) router(agentPath string) (func(host string, node placement.NodeID) transport.Route, error) {
	if r.Starter != "" {
		return transport.Scheduler(r.Starter, agentPath)
	}
	return func(host string, node placement.NodeID) transport.Route {
		return transport.SSH(r.SSH, host, agentPath, node)
	}, nil
}

func (r Remote) check(agentPath string) error {
	switch {
	case len(r.Hosts) == 0 || len(r.Hosts) > placement.MaxNodes:
		return fmt.Errorf("a job has 1 to %d hosts", placement.MaxNodes)
	case len(slices.Compact(slices.Sorted(slices.Values(r.Hosts)))) < len(r.Hosts):
		return errors.New("a host is named twice")
	case agentPath[0] == '-' || agentPath == ":" || strings.Contains(agentPath, "\n"):
		return fmt.Errorf("the agent's path %.80q could be taken for an option, or holds a newline", agentPath)
	}
	for _, host := range r.Hosts {
		if err := hostlist.CheckName(host); err != nil {
			return err
		}
	}
	return nil
}
