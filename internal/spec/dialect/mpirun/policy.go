package mpirun

import (
	"cmp"
	"errors"
	"slices"

	"gorun/placement"
)

// AsksForPolicy reports whether the flags do more than count ranks, choose hosts or narrow CPUs.
func (f *Flags) AsksForPolicy() bool { return f.Binding.given || f.Mapping.choosesCPUs() }

// MapsOrRanks reports whether the flags say what a rankfile says. Mapping by slot or node does not: it chooses no CPU.
func (f *Flags) MapsOrRanks() bool {
	return f.Mapping.choosesCPUs() || f.Mapping.PerObject > 0 || f.PerNode > 0 || f.ranking != nil
}

// FoldOlderFlags rewrites --npersocket and --cpus-per-proc as the mapping that they stand for.
func (f *Flags) FoldOlderFlags() error {
	m := &f.Mapping
	if f.cpusPerRank > 0 && m.pe > 0 && f.cpusPerRank != m.pe {
		return errors.New("--cpus-per-proc and pe= give different counts")
	}
	m.pe = cmp.Or(m.pe, f.cpusPerRank, f.Binding.width)
	if f.perPackage > 0 {
		if m.PerObject > 0 || !slices.Contains([]placement.Level{"", placement.Package, placement.Core}, m.object) {
			return errors.New("--npersocket is itself a mapping, ppr:N:package, and --map-by gives another")
		}
		if m.object == placement.Core && !f.Binding.given {
			f.Binding = Binding{given: true, Object: placement.Core, Mode: placement.BindAlways}
		}
		m.object, m.PerObject = placement.Package, f.perPackage
	}
	return nil
}

// Policy translates mpirun's flags, filling in Open MPI 5's defaults.
func (f *Flags) Policy() placement.Policy {
	m, b := f.Mapping, f.Binding
	policy := f.acrossHosts(placement.FillNodes)
	policy.Bind, policy.BindTo = b.Mode, b.Object

	layout := placement.RoundRobin{Over: m.object, PerObject: m.PerObject, CPUsPerRank: m.pe}
	switch {
	case m.object == placement.Machine:
		layout.PerObject = 0
	case m.object != "":
	case m.pe > 1 || b.Mode == placement.BindNever || f.PerNode > 0:
		layout.Over = placement.Machine
	default:
		layout.Over = cmp.Or(b.Object, policy.Unit)
	}
	policy.Layout = layout

	switch {
	case b.given:
	case m.pe > 0 || f.OrderedCPUs:
		policy.Bind = placement.BindAlways
	case layout.Over != placement.Machine:
		policy.BindTo = layout.Over
	}
	return policy
}

// Balanced returns the policy for flags that at most count ranks, choose hosts or narrow CPUs.
func (f *Flags) Balanced(threads int) placement.Policy {
	policy := f.acrossHosts(placement.InProportion)
	policy.Layout = placement.Balanced{Threads: threads}
	return policy
}

// acrossHosts returns the part of a policy that shares and numbers ranks.
func (f *Flags) acrossHosts(usual placement.Sharing) placement.Policy {
	m := f.Mapping
	policy := placement.Policy{Unit: f.Unit(), PerNode: f.PerNode, Sharing: usual, Order: placement.ByObject}
	if m.object == placement.Machine && m.PerObject > 0 {
		policy.PerNode = min(m.PerObject, cmp.Or(f.PerNode, m.PerObject))
	}
	switch {
	case m.PerObject > 0:
		policy.Sharing, policy.Order = placement.FillNodes, placement.AsPlaced
	case m.byNode:
		policy.Sharing, policy.Order = placement.CycleNodes, placement.AcrossNodes
	case m.span:
		policy.Sharing, policy.Order = placement.CycleObjects, placement.AcrossAllObjects
	case m.object != "" || f.PerNode > 0:
		policy.Sharing = placement.FillNodes
	}
	if f.ranking != nil {
		policy.Order, policy.OrderOver = f.ranking.order, f.ranking.over
	}
	return policy
}

// Unit says whether a program's CPUs are cores or hardware threads.
func (f *Flags) Unit() placement.Level {
	m, b := f.Mapping, f.Binding
	switch {
	case m.pe > 1 && b.Object == placement.Core:
		return placement.Core
	case m.object == placement.HWThread || b.Object == placement.HWThread:
		return placement.HWThread
	case f.HWThreadCPUs:
		return cmp.Or(m.unit, placement.HWThread)
	default:
		return cmp.Or(m.unit, placement.Core)
	}
}
