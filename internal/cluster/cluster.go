// Package cluster plans a user's job for its nodes: it asks them what they have, leases their CPUs,
// and suggests what would work in place of a job that is refused.
package cluster

import (
	"context"
	"slices"

	"gorun/internal/coordinator"
	"gorun/internal/hostlist"
	"gorun/internal/planner"
	"gorun/internal/spec"
	"gorun/internal/spec/options"
	"gorun/placement"
)

// A Planner plans one command line.
type Planner struct {
	line    spec.CommandLine
	environ []string
	// files remembers the source of --topology, which may be a pipe that can be read only once.
	files options.Files
	// merges are the groups of names that turned out to be one machine, in the order of their discovery.
	merges [][][]string
	// startedPMIx says that this process may have run an agent for a job, and so cannot run another.
	startedPMIx bool
	// outsideStep says that the ranks have to be this process's children, and yet are to get Slurm's signals.
	outsideStep bool
	// Waiting, if set, is told each second which hosts have yet to answer.
	Waiting func(hosts []string)
}

// NewPlanner returns a planner for a command line that was typed in an environment.
func NewPlanner(line spec.CommandLine, environ []string) *Planner {
	return &Planner{line: line, environ: environ, files: options.Files{}}
}

// Preview returns the layout that a job would get now, and holds nothing.
func (p *Planner) Preview(job *spec.Spec) (*planner.Layout, error) {
	nodes, absent, err := p.describeNodes(job)
	if err != nil {
		return nil, err
	}
	layout, err := p.planAfterAnyWait(job, nodes)
	if err == nil {
		layout.MPITuning = absent.Variables(layout.Programs...)
	}
	return layout, err
}

// planAfterAnyWait plans a job that would wait for other jobs' CPUs as if they were free.
func (p *Planner) planAfterAnyWait(job *spec.Spec, nodes []placement.Node) (*planner.Layout, error) {
	layout, err := p.planOrSuggest(job, nodes)
	if err != nil || layout.Plan.Contended == "" || job.Leasing != spec.LeaseWait {
		return layout, err
	}
	awaited := describeWait(layout.Plan)
	for i := range nodes {
		nodes[i].Leases = nil
	}
	if layout, err = p.planOrSuggest(job, nodes); err != nil {
		return nil, err
	}
	layout.Advice = append(layout.Advice, "the job would first wait for "+awaited)
	return layout, nil
}

// Acquire returns a job's nodes, and a layout whose CPUs and GPUs it has leased. If the job has to wait,
// queued is told once what for. The caller closes the cluster, unless there is an error.
func (p *Planner) Acquire(
	ctx context.Context, job *spec.Spec, queued func(awaited string),
) (*coordinator.Cluster, *planner.Layout, error) {
	if job.Leasing == spec.LeaseWait {
		return p.acquireInTurn(ctx, job, queued)
	}
	cluster, err := p.startCluster(ctx, job, job.ForAgents())
	if err != nil {
		return nil, nil, err
	}
	layout, err := p.leaseAtOnce(ctx, job, cluster)
	if err != nil {
		_ = cluster.Close() // it cannot fail
	}
	return cluster, layout, err
}

// leaseAtOnce plans until it has the CPUs of its plan: another launch may take them first.
func (p *Planner) leaseAtOnce(
	ctx context.Context, job *spec.Spec, cluster *coordinator.Cluster,
) (*planner.Layout, error) {
	for {
		layout, err := p.planOrSuggest(job, withUsersLimits(job, cluster.Nodes()))
		if err != nil || job.Leasing == spec.LeaseOff {
			return layout, err
		}
		if granted, err := cluster.Lease(ctx, layout.Plan, coordinator.Turn{}); granted || err != nil {
			return layout, err
		}
	}
}

// plan places a job on its nodes. Its refusals and warnings name the real host, while the plan keeps "localhost".
func plan(job *spec.Spec, nodes []placement.Node) (*planner.Layout, error) {
	layout, err := planner.Plan(inputOf(job, nodes))
	if err != nil {
		return nil, err
	}
	for i, node := range nodes {
		layout.Plan.Nodes[i].Name = node.Name
	}
	return layout, nil
}

func inputOf(job *spec.Spec, nodes []placement.Node) planner.Input {
	request := job.Request
	request.Nodes = slices.Clone(nodes)
	for i := range nodes {
		if job.Topology == "" {
			request.Nodes[i].Name = hostlist.RealName(nodes[i].Name)
		}
	}
	return planner.Input{
		Request: request, Programs: job.Programs, OpenMP: job.OpenMP, Warnings: job.Warnings, Advice: job.Advice,
	}
}
