package spec

import (
	"slices"
	"strconv"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	opt "gorun/internal/spec/options"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// This file keeps a job to what PBS, LSF or Grid Engine has granted, where the kernel may not.

// A Grant is a batch job's part of one host.
type Grant struct {
	// Slots counts its CPUs. CPUs names them, if the scheduler has.
	Slots int
	CPUs  cpuset.CPUs
}

// grants returns nil unless the scheduler's slots are CPUs.
func (d *draft) grants() map[string]Grant {
	if d.allocation == nil && !d.nested() && d.Getenv("SGE_JOB_SPOOL_DIR") != "" { // it has no parallel environment
		slots, _ := strconv.Atoi(d.Getenv("NSLOTS"))
		return map[string]Grant{"localhost": {Slots: slots}}
	}
	if d.allocation == nil || !d.allocation.SlotsAreCPUs {
		return nil
	}
	grants := map[string]Grant{}
	for _, host := range sumSlots(d.allocation.Hosts, 0).hosts {
		grants[host.Name] = Grant{Slots: host.Slots}
	}
	for _, task := range d.allocation.Tasks {
		grant := grants[task.Host]
		grant.CPUs = grant.CPUs.Union(task.Locations[0].KernelCPUs)
		grants[task.Host] = grant
	}
	return grants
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
	ranks := lists.Sum(d.programs, func(p *programDraft) int { return p.Ranks })
	return !slices.ContainsFunc(d.programs, chooses) &&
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
	node.Granted = g.Slots
	if !g.CPUs.Empty() { // the inherited mask may be that of one task
		node.Allowed, node.Granted = g.CPUs, 0
	}
}
