package spec

import (
	"cmp"
	"slices"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	opt "gorun/internal/spec/options"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// This file keeps a job to what PBS, LSF or Grid Engine has granted, where the kernel may not.

// A Grant is a batch job's part of one host.
type Grant struct {
	// Slots counts the job's CPUs there. Tasks holds the CPUs of each task, if the scheduler has named them.
	Slots int
	Tasks []cpuset.CPUs
}

// Grants holds a job's grant on each host, under the host's full name and under its short one.
type Grants map[string]Grant

// On finds a host's grant although a machinefile may leave out the domain, or say localhost.
func (g Grants) On(host string) Grant {
	if grant, known := g[host]; known || g == nil {
		return grant
	}
	return g[hostlist.ShortName(hostlist.RealName(host))]
}

// serialSlots is 0 except in a job of Grid Engine that has no parallel environment, and so lists no hosts.
func (b *builder) serialSlots() int {
	if b.Allocation != nil || b.InRank || b.Getenv("SGE_JOB_SPOOL_DIR") == "" {
		return 0
	}
	slots, _ := opt.ParseNumber(b.Getenv("NSLOTS"), 1, placement.MaxRanksPerNode)
	return slots
}

// grants returns nil unless the scheduler's slots are CPUs, or it has named the job's CPUs.
func (b *builder) grants() Grants {
	if slots := b.serialSlots(); slots > 0 {
		return Grants{hostlist.ShortName(hostlist.RealName("localhost")): {Slots: slots}}
	}
	if b.Allocation == nil {
		return nil
	}
	tasks := map[string][]cpuset.CPUs{}
	for _, task := range b.Allocation.Tasks {
		tasks[task.Host] = append(tasks[task.Host], task.Locations[0].KernelCPUs)
	}
	if len(tasks) == 0 && !b.Allocation.SlotsAreCPUs {
		return nil
	}
	grants, hosts := Grants{}, hostlist.Distinct(b.Allocation.Hosts)
	for name, place := range hostlist.Places(hosts) {
		grant := Grant{Tasks: tasks[hosts[place].Name]}
		if b.Allocation.SlotsAreCPUs {
			grant.Slots = hosts[place].Slots
		}
		grants[name] = grant
	}
	return grants
}

// countSerialSlots starts a rank in each of the serialSlots, as gorun does where the scheduler lists the slots.
func (b *builder) countSerialSlots() {
	app := &b.Request.Apps[0]
	if _, balanced := app.Policy.Layout.(placement.Balanced); balanced && b.spec.Hosts == nil && b.LacksCount(app) {
		app.Ranks = b.serialSlots()
	}
}

// takesSchedulersTasks reports whether there is a rank for each task whose CPUs the scheduler has named, and the
// line says nothing of where they go.
func (b *builder) takesSchedulersTasks() bool {
	if b.Allocation == nil || b.Allocation.Tasks == nil || b.decision.Habits.DealsRanks {
		return false
	}
	chooses := func(p *programBuilder) bool {
		return p.NamesHosts() || p.MapsOrRanks || p.MostNodes+p.skipped+len(p.excluded) > 0 ||
			p.Used["map-by"] || p.Used["cpu-set"] || p.Used["core-kind"] || p.gpus.PerTask() > 0
	}
	hosts := hostsOfPins(b.Allocation.Tasks)
	ranks := opt.TotalRanks(b.Programs)
	sameHosts := b.allocated(hosts) && b.Missing(hosts, b.Allocation.Hosts) == ""
	return !slices.ContainsFunc(b.programs, chooses) && sameHosts &&
		(ranks == len(b.Allocation.Tasks) || ranks == 0 && len(b.programs) == 1)
}

// dropSchedulersHostfile forgets a hostfile that has the same lines as the scheduler's own node file, so that each line
// counts as one slot. If the job needs more slots, the file stays, and a host that it names once has a slot per CPU.
func (p *programBuilder) dropSchedulersHostfile() {
	granted := p.Allocation
	sameLine := func(a, b hostlist.Entry) bool { return a.Name == b.Name && a.Slots == 0 && b.Slots == 1 }
	isSame := func() bool { return slices.EqualFunc(p.Hostfile, granted.Hosts, sameLine) }
	type key opt.ListID
	if granted == nil || granted.Slurm != nil || !opt.Once(p.JobDraft, key(lists.IDOf(p.Hostfile)), isSame) {
		return
	}
	ranks := opt.TotalRanks(p.Programs)
	fits := ranks <= len(granted.Hosts) && p.PerNode+p.PerObject == 0
	if fits || p.Request.Oversubscribe {
		p.Hostfile, p.Used["hostfile"] = nil, false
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
