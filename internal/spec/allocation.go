package spec

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/scheduler"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// readAllocation looks for a batch job around gorun. A gorun inside a rank keeps to that rank.
// One that cannot be understood is no obstacle to planning for the machine of --topology.
func (d *draft) readAllocation(line opt.Segments) error {
	if d.Getenv("GORUN_RANK") != "" || d.Mode.External() {
		return nil
	}
	granted, err := d.read.allocation(d.Getenv)
	switch {
	case err == nil:
		d.allocation = granted
	case line.Has("topology"):
		d.Warn("the plan is not for the batch job's hosts: %v", err)
	case errors.Is(err, scheduler.ErrNoFlux):
		d.Warn("Flux's nodes are unknown, so ranks run on this host, or over ssh on those that you name: %v", err)
	default:
		return err
	}
	return nil
}

func (d *draft) inSlurmJob() bool { return d.allocation != nil && d.allocation.Slurm != nil }

// allocatedHosts returns the allocation's hosts, with the slots that a program has on each.
// Slots bound a job under mpirun. The other launchers let it have as many ranks as there are CPUs.
func (d *draft) allocatedHosts(p *programDraft) []hostlist.Entry {
	hosts := d.granted(p.component).Hosts
	switch {
	case d.inSlurmJob() && (d.usesSrun() || d.Dialect != opt.Mpirun && d.outgrowsSlots(p)):
		return d.granted(p.component).ByCPUs(p.srun.Layout.HWThreads)
	case !d.inSlurmJob() && (p.overridesSlots || d.Dialect == opt.Pals):
		hosts = sumSlots(hosts, 0).hosts
		for i := range hosts {
			hosts[i].Slots = 0
		}
	}
	return hosts
}

// outgrowsSlots reports whether the flags ask for more tasks than the Slurm job has on the nodes that they choose.
func (d *draft) outgrowsSlots(p *programDraft) bool {
	hosts := d.granted(p.component).Hosts
	if p.listed != nil {
		listed := sumSlots(p.listed, 0)
		hosts = slices.DeleteFunc(slices.Clone(hosts), func(host hostlist.Entry) bool { return !listed.has(host.Name) })
	}
	hosts, _ = p.narrow(hosts) // the error comes again when the hosts are chosen
	hosts = hosts[:min(cmp.Or(p.nodes.most, len(hosts)), len(hosts))]
	ranks := lists.Sum(d.programs, func(p *programDraft) int { return p.Ranks })
	if p.component.part != nil {
		ranks = p.Ranks
	}
	return ranks > lists.Sum(hosts, func(host hostlist.Entry) int { return host.Slots }) ||
		slices.ContainsFunc(hosts, func(host hostlist.Entry) bool { return host.Slots < p.PerNode })
}

// withinAllocation reports whether the flags name no host outside the allocation.
func (d *draft) withinAllocation(p *programDraft) bool {
	return d.allocated(slices.Concat(p.listed, hostsOfPins(d.Rankfile)))
}

func hostsOfPins(pins []hostlist.Pin) (named []hostlist.Entry) {
	for _, pin := range pins {
		if pin.Host != "" {
			named = append(named, hostlist.Entry{Name: pin.Host})
		}
	}
	return named
}

func (d *draft) allocated(entries []hostlist.Entry) bool { return hasAll(d.allocation.Hosts, entries) }

func hasAll(hosts, entries []hostlist.Entry) bool {
	granted := sumSlots(hosts, 0)
	return !slices.ContainsFunc(entries, func(host hostlist.Entry) bool { return !granted.has(host.Name) })
}

func (d *draft) lacksCount(app *placement.App) bool {
	return app.Ranks == 0 && app.Policy.PerNode == 0 && app.Sequence == nil && !d.sharesHosts()
}

// sharesHosts reports whether there are several programs, which do not each have a component of the job.
func (d *draft) sharesHosts() bool { return len(d.programs) > 1 && d.programs[0].component.part == nil }

func slotsOf(app *placement.App) int {
	return lists.Sum(app.Nodes, func(node placement.NodeSlots) int { return node.Slots })
}

// followPBS starts a rank in every slot, unless the slots are CPUs and the user has set a thread count.
func (d *draft) followPBS() {
	app := &d.Request.Apps[0]
	_, balanced := app.Policy.Layout.(placement.Balanced)
	if balanced && (d.programs[0].threadsAreLimit || d.pbsCountsRanks(app)) && d.lacksCount(app) {
		app.Ranks = slotsOf(app)
	}
}

// pbsCountsRanks reports whether a program's slots are the ranks that mpiprocs asked for. If they were its CPUs,
// NCPUS would be 1 or their number.
func (d *draft) pbsCountsRanks(app *placement.App) bool {
	if d.allocation == nil || d.inSlurmJob() || d.Getenv("PBS_JOBID") == "" {
		return false
	}
	cpus, _ := strconv.Atoi(d.Getenv("NCPUS")) // 0 under Torque, whose slots are CPUs
	hosts := sumSlots(d.allocation.Hosts, 0).hosts
	granted := lists.Sum(hosts, func(host hostlist.Entry) int { return host.Slots })
	return cpus > 1 && slotsOf(app) == granted && granted > 0 && cpus != hosts[0].Slots
}

// followSlurm reaches the hosts through Slurm if they are all its own, and gives a job without a
// policy the counts that the allocation asked for.
func (d *draft) followSlurm() {
	if !d.inSlurmJob() || !d.allocated(d.spec.Hosts) {
		return
	}
	d.spec.Slurm = d.allocation.Slurm
	if d.spec.SSH != nil {
		d.Warn("--ssh bypasses Slurm, so ranks may get CPUs that are not this job's; without it, gorun uses srun")
	}
	for i, p := range d.programs {
		app, slurm := &d.Request.Apps[i], p.slurmJob()
		if d.usesSrun() {
			countAsSrun(app, slurm, d.sharesHosts())
		}
		layout, balanced := app.Policy.Layout.(placement.Balanced)
		if !balanced {
			continue
		}
		d.warnOfSrunsCount(p, app, layout.Threads)
		d.followJobsOrder(p, &app.Policy)
		counted := slurm.Tasks > 0 || slurm.CPUsPerTask > 0 || layout.Threads == 0
		if counted && d.lacksCount(app) {
			app.Ranks = slotsOf(app)
			if p.nodes.most == 0 && p.listed == nil && slurm.Tasks > 0 {
				app.Ranks = min(app.Ranks, slurm.Tasks)
			}
		}
		layout.Threads = max(layout.Threads, slurm.CPUsPerTask)
		layout.SplitCores = !slurm.OneThreadPerCore
		app.Policy.Layout = layout
	}
}

// followJobsOrder numbers ranks as the job's --distribution says, unless the line may be mpirun's, which ignores it.
func (d *draft) followJobsOrder(p *programDraft, policy *placement.Policy) {
	if d.Dialect != opt.Neutral || !d.readsSrunVariables() || !d.spelledForSrun && p.Ranks+p.PerNode > 0 {
		return
	}
	getenv := d.getenvIn(p.component)
	switch order, _, _ := strings.Cut(getenv("SLURM_DISTRIBUTION"), ":"); {
	case strings.HasPrefix(order, "cyclic"):
		policy.Order = placement.AcrossNodes
	case strings.HasPrefix(order, "plane"):
		size, _ := opt.ParseNumber(getenv("SLURM_DIST_PLANESIZE"), 1, placement.MaxRanksPerNode) // 0 is the default
		policy.Order, policy.Turn = placement.AcrossNodes, size
	}
}

// warnOfSrunsCount is for a line that may be srun's, but whose flags do not choose that dialect.
func (d *draft) warnOfSrunsCount(p *programDraft, app *placement.App, threads int) {
	job := p.slurmJob()
	typedSlots := slices.ContainsFunc(p.listed, func(host hostlist.Entry) bool { return host.Slots > 0 })
	ranks := slotsOf(app)
	if job.CPUsPerTask == 0 { // the slots are CPUs
		ranks /= max(threads, 1)
	}
	uncounted := d.lacksCount(app) && job.Tasks == 0 && job.TasksPerNode == 0 && app.Policy.GPUs == 0
	if uncounted && !typedSlots && d.spelledForSrun && d.Dialect == opt.Neutral && ranks > len(app.Nodes) {
		d.Warn("neither the flags nor the Slurm job give a number of ranks, so gorun fills each node, " +
			"where srun would start one rank on it; give -n, or --dialect srun")
	}
}

// countAsSrun fills in the counts of ranks that a line for srun leaves out.
func countAsSrun(app *placement.App, job scheduler.Slurm, oneOfSeveral bool) {
	nodes, policy := len(app.Nodes), &app.Policy
	switch {
	case policy.PerNode > 0 || app.Sequence != nil:
	case app.Ranks > 0:
		if app.Ranks <= nodes*job.TasksPerNode && !oneOfSeveral {
			policy.PerNode = job.TasksPerNode
		}
	case job.TasksPerNode > 0:
		policy.PerNode, app.Ranks = job.TasksPerNode, min(cmp.Or(job.Tasks, placement.MaxRanks), nodes*job.TasksPerNode)
	case oneOfSeveral:
		app.Ranks = nodes
	default:
		app.Ranks = cmp.Or(job.Tasks, nodes)
	}
}
