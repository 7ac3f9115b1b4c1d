package placement

import (
	"fmt"
	"slices"

	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/placement/cpuset"
)

// reserve returns the view without what is reserved for the system.
func (v *view) reserve(r Reservation, node string) (*view, error) {
	tooMany := func(count int, unit Level) error {
		return fmt.Errorf("cannot keep %s back and leave any for ranks: %s has %s",
			phrase.Count(count, string(unit)), node, v.describe(unit))
	}
	packages := v.level(Package).Group(v.objects(Core))
	slices.Reverse(packages)
	cores := lastOfEachInTurn(packages)
	if r.Cores >= len(cores) {
		return nil, tooMany(r.Cores, Core)
	}
	threads := lastOfEachInTurn(lists.Map(cores[r.Cores:], v.level(HWThread).Split))
	if r.HWThreads >= len(threads) {
		return nil, tooMany(r.HWThreads, HWThread)
	}
	return v.restrictTo(cpuset.Join(threads[r.HWThreads:]...), byReserve), nil
}

const byReserve = "the reserve for the system"

// Reserved returns the node's CPUs that [Request.Reserve] has set aside for the system.
func (n PlannedNode) Reserved() (cpus cpuset.CPUs) {
	for _, exclusion := range n.Excluded {
		if exclusion.By == byReserve {
			cpus = exclusion.CPUs
		}
	}
	return cpus
}

// lastOfEachInTurn returns the last item of each list, then the last but one of each, and so on.
func lastOfEachInTurn(groups [][]cpuset.CPUs) []cpuset.CPUs {
	for _, group := range groups {
		slices.Reverse(group)
	}
	return lists.Interleave(groups)
}
