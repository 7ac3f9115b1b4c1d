package spec

import (
	"cmp"
	"slices"
	"strings"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	opt "gorun/internal/spec/options"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// This file keeps a job to what PBS, LSF or Grid Engine has granted, where the kernel may not.

// A Grant is a batch job's part of one host.
type Grant struct {
	// Slots counts its CPUs. Tasks names those of each task, if the scheduler has.
	Slots int
	Tasks []cpuset.CPUs
}

// Grants has a job's by host.
type Grants map[string]Grant

// On finds a host's grant although a machinefile may leave out the domain, or say localhost.
func (g Grants) On(host string) Grant {
	if grant, known := g[host]; known || g == nil {
		return grant
	}
	return g[shortName(host)]
}

func shortName(host string) string {
	name, _, _ := strings.Cut(hostlist.RealName(host), ".")
	return name
}

// serialSlots is 0 except in a job of Grid Engine that has no parallel environment, and so lists no hosts.
func (d *draft) serialSlots() int {
	if d.allocation != nil || d.nested() || d.Getenv("SGE_JOB_SPOOL_DIR") == "" {
		return 0
	}
	slots, _ := opt.ParseNumber(d.Getenv("NSLOTS"), 1, placement.MaxRanksPerNode)
	return slots
}

// grants returns nil unless the scheduler's slots are CPUs, or it has named the job's CPUs.
func (d *draft) grants() Grants {
	if slots := d.serialSlots(); slots > 0 {
		return Grants{shortName("localhost"): {Slots: slots}}
	}
	if d.allocation == nil {
		return nil
	}
	tasks := map[string][]cpuset.CPUs{}
	for _, task := range d.allocation.Tasks {
		tasks[task.Host] = append(tasks[task.Host], task.Locations[0].KernelCPUs)
	}
	if len(tasks) == 0 && !d.allocation.SlotsAreCPUs {
		return nil
	}
	grants := Grants{}
	for _, host := range sumSlots(d.allocation.Hosts, 0).hosts {
		grant := Grant{Tasks: tasks[host.Name]}
		if d.allocation.SlotsAreCPUs {
			grant.Slots = host.Slots
		}
		grants[host.Name] = grant
		if _, taken := grants[shortName(host.Name)]; !taken {
			grants[shortName(host.Name)] = grant
		}
	}
	return grants
}

// countSerialSlots starts a rank in each, as where the scheduler lists them.
func (d *draft) countSerialSlots() {
	app := &d.Request.Apps[0]
	if _, balanced := app.Policy.Layout.(placement.Balanced); balanced && d.spec.Hosts == nil && d.lacksCount(app) {
		app.Ranks = d.serialSlots()
	}
}

// takesSchedulersTasks reports whether there is a rank for each task whose CPUs the scheduler has named, and the
// line says nothing of where they go.
func (d *draft) takesSchedulersTasks() bool {
	if d.allocation == nil || d.allocation.Tasks == nil || d.usesSrun() || d.Dialect == opt.Pals {
		return false
	}
	chooses := func(p *programDraft) bool {
		return p.namesHosts() || p.mpirun.MapsOrRanks() || p.nodes.most+p.skipped+len(p.excluded) > 0 ||
			p.used["map-by"] || p.used["cpu-set"] || p.used["core-kind"] || p.gpus.perTask > 0
	}
	hosts := hostsOfPins(d.allocation.Tasks)
	ranks := lists.Sum(d.programs, func(p *programDraft) int { return p.Ranks })
	return !slices.ContainsFunc(d.programs, chooses) && d.allocated(hosts) && hasAll(hosts, d.allocation.Hosts) &&
		(ranks == len(d.allocation.Tasks) || ranks == 0 && len(d.programs) == 1)
}

// dropSchedulersHostfile reads a hostfile with the lines of the scheduler's own as mpirun does: each is a slot.
// A line that needs more keeps the usual meaning, which is that of an mpirun built without the scheduler.
func (p *programDraft) dropSchedulersHostfile() {
	granted := p.job.allocation
	sameLine := func(a, b hostlist.Entry) bool { return a.Name == b.Name && a.Slots == 0 && b.Slots == 1 }
	if granted == nil || granted.Slurm != nil || !slices.EqualFunc(p.hostfile, granted.Hosts, sameLine) {
		return
	}
	ranks := lists.Sum(p.job.programs, func(p *programDraft) int { return p.Ranks })
	fits := ranks <= len(granted.Hosts) && p.PerNode+p.mpirun.Mapping.PerObject == 0
	if fits || p.Request.Oversubscribe {
		p.hostfile, p.used["hostfile"] = nil, false
	}
}

// Limit applies the grant to a node.
func (g Grant) Limit(node *placement.Node) {
	switch all := cpuset.Join(g.Tasks...); {
	case all.Empty():
		node.Granted = g.Slots
	case slices.Contains(g.Tasks, node.Allowed): // LSF has taken this process for one task
		node.Allowed = all
	default:
		node.Allowed = cmp.Or(node.Allowed.Intersect(all), node.Allowed)
	}
}
