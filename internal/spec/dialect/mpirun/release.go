package mpirun

import (
	"slices"
	"strings"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// This file has the placement rules that hold only under mpirun's name, where the release that would have run is known.

// orte is the Release of Open MPI 4 and older, whose launcher was ORTE. That of later ones is PRRTE.
const orte = 4

// followRelease changes a policy from gorun's reading of mpirun's flags to that of the release.
func (f *flags) followRelease(policy *placement.Policy) {
	if f.Rankfile != nil {
		return
	}
	policy.Rules = placement.SharingRules{SlotUnit: f.slotUnit(), Limit: f.shareLimit(), Start: placement.AtFirstNode}
	if f.bindsToList() {
		policy.Layout, policy.BindTo = placement.RoundRobin{Over: placement.Machine}, placement.Machine
		if f.Release == orte || f.binding.mode == placement.BindOverloading {
			policy.Bind = placement.BindOverloading
		} else {
			policy.Bind = placement.BindAlways
		}
	}
	_, balanced := policy.Layout.(placement.Balanced)
	if balanced && policy.Order == placement.AcrossAllObjects && policy.OrderOver == "" {
		policy.Order = placement.AsPlaced // mpirun would map by core, so one round of the objects has all ranks
	}
	if f.Release == orte {
		f.shareAsORTE(policy)
		f.bindAsORTE(policy)
	}
}

// shareAsORTE sets how Open MPI 4 shares and numbers ranks, where that differs from later releases.
func (f *flags) shareAsORTE(policy *placement.Policy) {
	m := f.mapping
	policy.Rules.Start = placement.WherePreviousBegan
	if f.PerNode > 0 && m.object != "" {
		f.Advise("beside --map-by, Open MPI 4 takes a count per node for no limit; use --map-by ppr:N:OBJECT")
		policy.PerNode = 0
		if m.object == placement.Machine {
			policy.PerNode = m.perObject
		}
		if !m.spreadsRanks() {
			policy.Sharing, policy.Turn = placement.CycleNodes, f.PerNode
		}
	}
	switch {
	case f.ranking != nil:
		if f.ranking.order == placement.AcrossNodes {
			policy.Turn = 1
		}
	case m.byNode && m.perObject == 0:
	case m.object != "" && m.perObject == 0 && !m.nearCard:
		policy.Order = placement.AcrossObjects
	default:
		policy.Order = placement.AsPlaced
	}
}

// bindAsORTE does the same for the CPUs of a node, if the line asks for any.
func (f *flags) bindAsORTE(policy *placement.Policy) {
	layout, asksForCPUs := policy.Layout.(placement.RoundRobin)
	if !asksForCPUs {
		return
	}
	layout.LeastUsed = true
	if f.mapping.object == "" && !f.bindsToList() {
		layout.Over = f.defaultObject()
	}
	policy.Layout = layout
	// --oversubscribe also lets ranks share CPUs, but a --bind-to on a line of one program takes that back.
	typed := len(f.Programs) == 1 && slices.ContainsFunc(f.Segment.Settings, opt.Spelled("bind-to"))
	if f.Request.Oversubscribe && policy.Bind == placement.BindAlways && !typed {
		policy.Bind = placement.BindOverloading
	}
}

// slotUnit returns what a host has a slot for, if nothing gives its slots. A mapping by hwthread leaves that a core.
func (f *flags) slotUnit() placement.Level {
	if f.HWThreadCPUs || f.Release == orte && f.binding.object == placement.HWThread {
		return placement.HWThread
	}
	return placement.Core
}

func (f *flags) shareLimit() placement.ShareLimit {
	m := f.mapping
	hasPattern := m.perObject > 0 || f.PerNode > 0 && m.object == ""
	dealsEvenly := m.byNode || m.nearCard
	switch {
	case hasPattern && f.Request.Oversubscribe,
		dealsEvenly && f.Request.Oversubscribe && (f.Release != orte || f.Ranks > f.slotsOffered()):
		return placement.PatternOnly
	case f.Release == orte || hasPattern || m.object == placement.Machine:
		return placement.SlotsOnly
	}
	return placement.SlotsAndUnits
}

// defaultObject returns what Open MPI 4 maps by if the line names nothing.
func (f *flags) defaultObject() placement.Level {
	ranks := opt.TotalRanks(f.Programs)
	if ranks == 0 && f.Allocation == nil { // in a batch job, it chooses before it has counted the slots
		ranks = f.slotsOffered()
	}
	switch {
	case f.mapping.onlyModifiers:
		return placement.Package
	case f.mapping.pe > 1:
		return placement.NUMA
	case f.PerNode > 0 || f.mapping.sequential:
		return placement.Machine
	case ranks <= 2:
		return f.Unit
	}
	return placement.NUMA
}

// slotsOffered returns the slots of the program's hosts, or MaxRanks if some host has one for each of its CPUs.
func (f *flags) slotsOffered() int {
	hosts := f.Sum(f.Hostfile, 0).Hosts
	if f.Listed != nil {
		hosts = f.Sum(f.Listed, 1).Hosts
	}
	if f.Allocation != nil && hosts == nil {
		hosts = f.Allocation.Hosts
	} else if f.InSlurmJob() {
		hosts = withinSlots(f.JobDraft, hosts)
	}
	type key opt.ListID
	return opt.Once(f.JobDraft, key(lists.IDOf(hosts)), func() int {
		if hosts == nil || slices.ContainsFunc(hosts, func(host hostlist.Entry) bool { return host.Slots == 0 }) {
			return placement.MaxRanks
		}
		return hostlist.TotalSlots(hosts)
	})
}

// bindsToList reports whether every rank is bound to the whole of --cpu-set. A set that only keeps jobs off some CPUs,
// such as the site's, is no binding.
func (f *flags) bindsToList() bool {
	restricts := func(s opt.Setting) bool {
		return s.Name == "cpu-set" && (s.Source.Kind == opt.SiteFile || s.Source.Kind == opt.JobFile ||
			strings.HasSuffix(s.Spelling, "hwloc_default_cpu_list"))
	}
	return f.Release > 0 && f.Used["cpu-set"] && !slices.ContainsFunc(f.Segment.Settings, restricts) &&
		!f.OrderedCPUs && !f.mapping.choosesCPUs() && f.Rankfile == nil
}

// placeWholeJob gives every program the same placement flags, as mpirun has one mapping for a job: Open MPI 4 takes the
// last flag of each kind, and later releases the first program's.
func placeWholeJob(job *opt.JobDraft, line opt.Segments) opt.Segments {
	places := func(s opt.Setting) bool {
		return s.Scope == opt.Inherited && (s.Dialect == Name || s.About(opt.RanksPerNode|opt.CPUChoice))
	}
	shared := line[:1].Find(places)
	inherited := len(shared)
	for i := 1; i < len(line); i++ {
		all := line[i : i+1].Find(places)
		for _, s := range all[min(inherited, len(all)):] {
			if job.Release == orte {
				shared = append(slices.DeleteFunc(shared, opt.Named(s.Name)), s)
			} else {
				job.Advise("%s has no effect after a colon: Open MPI places all programs by the first one's flags",
					s.Spelling)
			}
		}
	}
	return line.Without(places).WithWeaker(shared...)
}
