package srun

import (
	"cmp"
	"slices"
	"strings"

	"gorun/internal/hostlist"
	"gorun/internal/spec/dialect"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// CountRanks takes from a Slurm job the counts and the order of ranks that srun would take, if the hosts are the job's.
func (Dialect) CountRanks(job *opt.JobDraft, hosts []hostlist.Entry, d dialect.Decision) {
	if first := &job.Request.Apps[0]; d.ByName(Name) && !job.InSlurmJob() && job.LacksCount(first) {
		first.Ranks = max(len(first.Nodes), 1)
	}
	if !job.InSlurmJob() || job.Missing(job.Allocation.Hosts, hosts) != "" {
		return
	}
	worded := d.Wording.Dialect == Name
	for i, p := range job.Programs {
		app := &job.Request.Apps[i]
		layout, balanced := app.Policy.Layout.(placement.Balanced)
		switch {
		case IsStep(p, d): // ArrangeHosts has counted
		case d.Counting == Name:
			fillInCounts(p, app)
		case d.Counting == opt.Neutral && balanced:
			if worded {
				warnOfFilledNodes(p, app, layout.Threads)
			}
			// A line that counts its ranks and is not worded for srun may be mpirun's, which ignores the job's order.
			if worded || p.Ranks+p.PerNode == 0 {
				followJobsOrder(p, &app.Policy)
			}
		}
	}
}

// fillInCounts gives an app the counts of ranks that a line for srun leaves out.
func fillInCounts(p *opt.ProgramDraft, app *placement.App) {
	nodes, policy, job := len(app.Nodes), &app.Policy, p.SlurmJob()
	switch {
	case policy.PerNode > 0 || app.Sequence != nil:
	case app.Ranks > 0:
		if app.Ranks <= nodes*job.TasksPerNode && !p.SharesHosts() {
			policy.PerNode = job.TasksPerNode
		}
	case job.TasksPerNode > 0:
		policy.PerNode, app.Ranks = job.TasksPerNode, min(cmp.Or(job.Tasks, placement.MaxRanks), nodes*job.TasksPerNode)
	case p.SharesHosts():
		app.Ranks = nodes
	default:
		app.Ranks = cmp.Or(job.Tasks, nodes)
	}
}

// warnOfFilledNodes is for a line that is worded for srun, but whose flags do not choose srun's rules.
func warnOfFilledNodes(p *opt.ProgramDraft, app *placement.App, threads int) {
	job := p.SlurmJob()
	if !p.LacksCount(app) || job.Tasks > 0 || job.TasksPerNode > 0 || app.Policy.GPUs > 0 {
		return
	}
	typedSlots := slices.ContainsFunc(p.Listed, func(host hostlist.Entry) bool { return host.Slots > 0 })
	ranks := opt.SlotsOf(app)
	if job.CPUsPerTask == 0 { // the slots are CPUs
		ranks /= max(threads, 1)
	}
	if !typedSlots && ranks > len(app.Nodes) {
		p.Warn("neither the flags nor the Slurm job give a number of ranks, so gorun fills each node, " +
			"where srun would start one rank on it; give -n, or --dialect srun")
	}
}

// followJobsOrder numbers ranks as the --distribution of sbatch or salloc says.
func followJobsOrder(p *opt.ProgramDraft, policy *placement.Policy) {
	if !p.TakesSlurmVariables() {
		return
	}
	getenv := p.GetenvIn(p.Segment.Component)
	switch order, _, _ := strings.Cut(getenv("SLURM_DISTRIBUTION"), ":"); {
	case strings.HasPrefix(order, "cyclic"):
		policy.Order = placement.AcrossNodes
	case strings.HasPrefix(order, "plane"):
		size, _ := opt.ParseNumber(getenv("SLURM_DIST_PLANESIZE"), 1, placement.MaxRanksPerNode) // 0 is the default
		policy.Order, policy.Turn = placement.AcrossNodes, size
	}
}
