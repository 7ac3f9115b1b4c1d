package omp

import (
	"fmt"
	"slices"
	"strconv"

	"gorun/placement"
)

// LimitThreads sets a default thread count that comes from a scheduler and not from the user. A bound rank runs that
// many threads if it owns as many hardware threads, and otherwise one for each CPU that it owns. A count from the
// user's OMP_NUM_THREADS or from the plan comes first, and 0 sets no limit.
//
// This suits the OMP_NUM_THREADS that PBS sets, which is the job's ompthreads or, by default, all the CPUs of a chunk,
// however many ranks share them.
func (p *Preferences) LimitThreads(most int) { p.limit = most }

func (p *Preferences) limited(machine *hardware, rank placement.Rank) int {
	if p.limit <= rank.Owned.Len() {
		return p.limit
	}
	return len(p.defaultPlaces(machine, rank))
}

// warnOfCuts warns if some rank gets fewer threads than the count that LimitThreads set. It does not warn of a count
// that equals the node's ranks or covers its cores, since that is likely PBS's default, and not what the user wants.
func warnOfCuts(plan *placement.Plan, preferences []*Preferences, settings []Settings) []string {
	if !slices.ContainsFunc(preferences, func(p *Preferences) bool { return p != nil && p.limit > 0 }) {
		return nil
	}
	ranks, cores := map[placement.NodeID]int{}, map[placement.NodeID]int{}
	for _, rank := range plan.Ranks {
		ranks[rank.Node]++
	}
	for id, node := range plan.Nodes {
		if node.Topology != nil {
			cores[placement.NodeID(id)] = len(node.Topology.Objects(placement.Core, node.Usable))
		}
	}
	for i, rank := range plan.Ranks {
		p := at(preferences, int(rank.App), nil)
		got, _ := strconv.Atoi(settings[i].NumThreads)
		if p != nil && p.threads == 0 && got > 0 && got < p.limit &&
			p.limit != ranks[rank.Node] && p.limit < cores[rank.Node] {
			return []string{fmt.Sprintf("the scheduler set OMP_NUM_THREADS=%d, but ranks have CPUs for only %d; "+
				"-x OMP_NUM_THREADS keeps its count", p.limit, got)}
		}
	}
	return nil
}
