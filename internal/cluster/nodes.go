package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"gorun/internal/coordinator"
	"gorun/internal/hostlist"
	"gorun/internal/node/gpu"
	"gorun/internal/node/hwloc"
	"gorun/internal/rank/program"
	"gorun/internal/rank/tuning"
	"gorun/internal/spec"
	"gorun/internal/spec/options"
	"gorun/internal/sys/process"
	"gorun/placement"
)

// startCluster returns a job's hosts, with all that planning needs to know of them. programs is nil if none will run.
// It merges those of the job's hosts that are one machine.
func (p *Planner) startCluster(
	ctx context.Context, job *spec.Spec, programs []program.Program,
) (*coordinator.Cluster, error) {
	cluster, err := p.startDistinctAgents(ctx, job, programs)
	if environ, wanted := job.GPUEnviron(); wanted && err == nil {
		err = cluster.FindGPUs(ctx, environ)
	}
	if job.Request.UsesDevices() && err == nil {
		err = cluster.FindDevices(ctx)
	}
	return cluster, err
}

func (p *Planner) startAgents(
	ctx context.Context, job *spec.Spec, programs []program.Program,
) (*coordinator.Cluster, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	remote := coordinator.Remote{
		Slurm: job.Slurm != nil && job.SSH == nil, SSH: job.SSH, Waiting: p.Waiting, Programs: programs,
		AgentPath: cmp.Or(job.AgentPath, self), Timeout: job.HostTimeout, Parallel: job.Parallel, NoKill: job.NoKill,
		Idle: job.Direct.Chosen,
	}
	for _, host := range job.Hosts {
		remote.Hosts = append(remote.Hosts, host.Name)
	}
	switch {
	case staysHere(job):
		return p.connectHere(ctx, job, remote)
	case remote.Slurm:
		return p.connectBySrun(ctx, remote)
	case job.Starter != "":
		return p.connectByStarter(ctx, job, remote)
	}
	return p.connect(ctx, remote)
}

// connect has this machine's agent run in this process, unless an earlier agent may have started libpmix in it.
func (p *Planner) connect(ctx context.Context, remote coordinator.Remote) (*coordinator.Cluster, error) {
	remote.InProcess = !p.startedPMIx
	p.startedPMIx = p.startedPMIx || remote.Programs != nil && !remote.Slurm
	return coordinator.Connect(ctx, remote)
}

// describeNodes returns a job's nodes, and the hardware that they all lack, without keeping hold of them.
func (p *Planner) describeNodes(job *spec.Spec) ([]placement.Node, tuning.Absent, error) {
	if job.Topology != "" { // it need not mention a node's cards
		nodes, err := p.nodesOfTopology(job)
		return nodes, 0, err
	}
	cluster, err := p.startCluster(context.Background(), job, nil)
	if err != nil {
		return nil, 0, err
	}
	if job.Leasing != spec.LeaseOff {
		_, err = cluster.Lease(context.Background(), nil, coordinator.Turn{})
	}
	return withUsersLimits(job, cluster.Nodes()), cluster.Absent(), errors.Join(err, cluster.Close())
}

// describeLocalNodes is like describeNodes, but fails if another host would have to be asked.
func (p *Planner) describeLocalNodes(job *spec.Spec) ([]placement.Node, error) {
	self, _ := os.Hostname() // without one, only "localhost" is this machine
	namesThisHost := len(job.Hosts) == 1 && job.Slurm == nil && hostlist.IsLocal(job.Hosts[0].Name, self)
	if job.Topology == "" && !staysHere(job) && !namesThisHost {
		return nil, errors.New("the hosts would have to be asked")
	}
	nodes, _, err := p.describeNodes(job)
	return nodes, err
}

// withUsersLimits returns nodes with the names, slots and CPUs that the user gave them.
func withUsersLimits(job *spec.Spec, nodes []placement.Node) []placement.Node {
	for i, host := range job.Hosts {
		nodes[i].Name, nodes[i].Slots, nodes[i].MaxSlots = host.Name, host.Slots, host.MaxSlots
	}
	if job.Topology == "" && job.Slurm != nil && staysHere(job) { // a step would not inherit the mask
		mask, _ := process.Mask(os.Getpid())
		nodes[0].Allowed = cmp.Or(nodes[0].Allowed.Intersect(mask), nodes[0].Allowed)
	}
	for i := range nodes {
		nodes[i].Allowed = cmp.Or(job.Allowed, nodes[i].Allowed)
		job.Grants.On(nodes[i].Name).Limit(&nodes[i])
	}
	return nodes
}

// nodesOfTopology returns the nodes that --topology describes.
func (p *Planner) nodesOfTopology(job *spec.Spec) ([]placement.Node, error) {
	node, err := options.ReadOnce(p.files, job.Topology, hwloc.Read)
	if err != nil {
		return nil, fmt.Errorf("--topology %.80q: %w", job.Topology, err)
	}
	if environ, wanted := job.GPUEnviron(); wanted {
		if node.Topology, err = gpu.Restrict(node.Topology, environ); err != nil {
			return nil, err
		}
	}
	node.Name, node.Allowed = "localhost", node.Topology.All()
	return withUsersLimits(job, slices.Repeat([]placement.Node{node}, max(len(job.Hosts), 1))), nil
}
