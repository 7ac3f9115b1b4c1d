package placement

import (
	"slices"

	"gorun/internal/lists"
)

// A load is what has been placed on a host. Hosts share one for as long as nothing tells them apart, so a step
// is taken once for them all. Anything else that a step reads of a host must be in a key that they are grouped by.
type load struct {
	*view
	gpuState
	// hosts counts those that share it.
	hosts int
	// selected is set when a CPU set narrows the node.
	selected bool
	ranks    []*mappedRank
	// outOfCPUs is set when some rank found no CPUs.
	outOfCPUs bool
	// shared is set when some CPU serves two ranks, and contended when it serves another job too.
	shared, contended bool
	warnings          []string
	// pendingDivision, if set, has yet to give a balanced layout's ranks their CPUs.
	pendingDivision *division
}

// shareLoads gives the hosts that are alike, and have no ranks yet, one load.
func shareLoads(hosts []*host) {
	type kind struct {
		view                     *view
		slots, maxSlots, granted int
		quota                    float64
	}
	loads := map[kind]*load{}
	for _, h := range hosts {
		if len(h.Leases) > 0 {
			continue // its warnings name the other jobs' processes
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

// groupAlike groups the items whose hosts are alike and whose keys are equal, in order of appearance.
// Each group's load is then its own, so a step on its first host is a step on just that group.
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

// splitOff returns a load for so many of the hosts that share this one, which the others do not see.
func (l *load) splitOff(hosts int) *load {
	if hosts == l.hosts {
		return l
	}
	l.hosts -= hosts
	own := *l
	own.hosts = hosts
	own.warnings = slices.Clone(l.warnings)
	own.ranks = lists.Map(l.ranks, func(r *mappedRank) *mappedRank { return new(*r) })
	return &own
}
