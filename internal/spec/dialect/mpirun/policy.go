package mpirun

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"gorun/internal/hostlist"
	"gorun/placement"
)

func (f *flags) Settle() error {
	if err := f.foldOlderFlags(); err != nil {
		return err
	}
	m := f.mapping
	if m.nearCard && f.card == "" {
		return errors.New("--map-by dist needs a network card: name one, as in --mca rmaps_dist_device mlx5_0")
	}
	f.Unit, f.PerObject, f.BindTo = f.unit(), m.perObject, f.binding.object
	if f.Release > 0 {
		f.BindTo = "" // mpirun binds to what a rankfile lists, and to no more
	}
	if f.kernelIDs && f.Rankfile != nil {
		pins, err := hostlist.ByKernelIDs(f.Rankfile)
		if err != nil {
			return err
		}
		f.Rankfile, f.BindTo = pins, cmp.Or(f.BindTo, f.Unit)
	}
	f.Unbound = f.binding.mode == placement.BindNever
	f.SpreadsRanks, f.FollowsHostOrder, f.OneRankPerMention = m.spreadsRanks(), m.sequential, m.sequential
	// Mapping by slot or node chooses no CPU, so it goes with a rankfile.
	f.MapsOrRanks = m.choosesCPUs() || m.perObject > 0 || f.PerNode > 0 || f.ranking != nil
	if f.binding.given || m.choosesCPUs() || f.OrderedCPUs || f.Rankfile != nil || f.bindsToList() ||
		f.Unit != f.Programs[0].Unit {
		f.AsksForPolicy = true
	}
	return nil
}

// Place keeps the balanced layout if the job's flags at most count ranks, choose hosts or narrow the CPUs.
func (f *flags) Place(policy *placement.Policy) bool {
	if f.AsksForPolicy {
		*policy = f.policy()
	} else {
		f.shareAmongHosts(policy)
	}
	if f.Release > 0 {
		f.followRelease(policy)
	}
	return true
}

// foldOlderFlags rewrites --npersocket and --cpus-per-proc as the mapping that they stand for.
func (f *flags) foldOlderFlags() error {
	m := &f.mapping
	if f.cpusPerRank > 0 && m.pe > 0 && f.cpusPerRank != m.pe {
		return errors.New("--cpus-per-proc and pe= give different counts")
	}
	m.pe = cmp.Or(m.pe, f.cpusPerRank, f.binding.width)
	if f.perPackage > 0 {
		if m.perObject > 0 || !slices.Contains([]placement.Level{"", placement.Package, placement.Core}, m.object) {
			return errors.New("--npersocket is itself a mapping, ppr:N:package, and --map-by gives another")
		}
		if m.object == placement.Core && !f.binding.given {
			f.binding = binding{given: true, object: placement.Core, mode: placement.BindAlways}
		}
		m.object, m.perObject = placement.Package, f.perPackage
	}
	return nil
}

// policy translates mpirun's flags, filling in Open MPI 5's defaults.
func (f *flags) policy() placement.Policy {
	m, b := f.mapping, f.binding
	policy := placement.Policy{
		Unit: f.Unit, PerNode: f.PerNode, Sharing: placement.FillNodes, Order: placement.ByObject,
	}
	f.shareAmongHosts(&policy)
	policy.Bind, policy.BindTo = b.mode, b.object

	layout := placement.RoundRobin{Over: m.object, PerObject: m.perObject, CPUsPerRank: m.pe}
	switch {
	case m.object == placement.Machine:
		layout.PerObject = 0
	case m.object != "":
	case m.pe > 1 || b.mode == placement.BindNever || f.PerNode > 0:
		layout.Over = placement.Machine
	default:
		layout.Over = cmp.Or(b.object, policy.Unit)
	}
	if m.nearCard {
		layout.Near, _, _ = strings.Cut(f.card, ":") // without the port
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

// shareAmongHosts sets the part of a policy that shares and numbers ranks, where the flags speak of it.
func (f *flags) shareAmongHosts(policy *placement.Policy) {
	m := f.mapping
	if m.object == placement.Machine && m.perObject > 0 {
		policy.PerNode = min(m.perObject, cmp.Or(f.PerNode, m.perObject))
	}
	switch {
	case m.perObject > 0:
		policy.Sharing, policy.Order = placement.FillNodes, placement.AsPlaced
	case m.byNode:
		policy.Sharing, policy.Order = placement.CycleNodes, placement.AcrossNodes
	case m.span && m.nearCard:
		policy.Sharing, policy.Order = placement.CycleNodes, placement.AsPlaced
	case m.span:
		policy.Sharing, policy.Order = placement.CycleObjects, placement.AcrossAllObjects
	case m.object != "" || f.PerNode > 0:
		policy.Sharing = placement.FillNodes
	}
	if f.ranking != nil {
		policy.Order, policy.OrderOver = f.ranking.order, f.ranking.over
	}
}

// unit says whether a program's CPUs are cores or hardware threads.
func (f *flags) unit() placement.Level {
	m, b := f.mapping, f.binding
	if f.Release == orte && f.bindsToList() {
		b.object = ""
	}
	switch {
	case m.pe > 1 && b.object == placement.Core:
		return placement.Core
	case m.object == placement.HWThread || b.object == placement.HWThread:
		return placement.HWThread
	case f.HWThreadCPUs:
		return cmp.Or(m.unit, placement.HWThread)
	default:
		return cmp.Or(m.unit, placement.Core)
	}
}
