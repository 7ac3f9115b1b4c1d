package omp

import (
	"fmt"
	"slices"
	"strconv"

	"gorun/placement"
)

// LimitThreads gives a rank so many threads, if the user has given no count and it owns as many hardware threads.
// Otherwise it gets one for each of its CPUs. That suits the count that PBS sets: ompthreads or, by default, all the
// CPUs that a chunk's ranks share.
func (p *Preferences) LimitThreads(most int) { p.limit = most }

func (p *Preferences) limited(machine *hardware, rank placement.Rank) int {
	if p.limit <= rank.Owned.Len() {
		return p.limit
	}
	return len(p.defaultPlaces(machine, rank))
}

// warnOfCuts passes over a limit that looks like a chunk's CPUs: one for each rank of the node, or all its cores.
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
