package placement

import (
	"slices"

	"gorun/internal/lists"
)

// A load is what has been placed on a host. Hosts share one load for as long as nothing tells them apart, so that each
// step of planning is taken once for them all. Whatever else a step reads of a host must therefore be part of the key
// by which the hosts are grouped for that step.
type load struct {
	*view
	gpuState
	// hosts is how many hosts share this load.
	hosts int
	// selected is set when a [Selection] narrows the node's CPUs.
	selected bool
	ranks    []*mappedRank
	// outOfCPUs is set when some rank found no CPUs.
	outOfCPUs bool
	// shared is set when some CPU is given to two ranks, and contended when another job has leased a CPU of this one.
	shared, contended bool
	remarks           []remark
	// pendingDivision, if set, has yet to give a balanced layout's ranks their CPUs.
	pendingDivision *division
}

// shareLoads gives one load to each group of hosts that are alike. No host may have ranks yet.
func shareLoads(hosts []*host) {
	type kind struct {
		view                     *view
		slots, maxSlots, granted int
		quota                    float64
	}
	loads := map[kind]*load{}
	for _, h := range hosts {
		if len(h.Leases) > 0 {
			continue // its remarks name the processes that hold its leases, so no other host is like it
		}
		key := kind{h.view, h.Slots, h.MaxSlots, h.Granted, h.CPUQuota}
		if l := loads[key]; l != nil {
			h.load = l
			l.hosts++
		} else {
			loads[key] = h.load
		}
	}
}

// groupAlike groups the items whose hosts share a load and whose keys are equal, in order of appearance. It gives each
// group a load of its own, so that a step taken on a group's first host applies to that whole group and no other.
func groupAlike[T any, K comparable](items []T, hostOf func(T) *host, key func(T) K) [][]T {
	type kind struct {
		load *load
		key  K
	}
	groups := lists.GroupBy(items, func(item T) kind { return kind{hostOf(item).load, key(item)} })
	for _, group := range groups {
		own := hostOf(group[0]).splitOff(len(group))
		for _, item := range group {
			hostOf(item).load = own
		}
	}
	return groups
}

// splitOff returns a separate load for the given number of the hosts that share l. The remaining hosts keep l.
func (l *load) splitOff(hosts int) *load {
	if hosts == l.hosts {
		return l
	}
	l.hosts -= hosts
	own := *l
	own.hosts = hosts
	own.remarks = slices.Clone(l.remarks)
	own.ranks = lists.Map(l.ranks, func(r *mappedRank) *mappedRank { return new(*r) })
	return &own
}
