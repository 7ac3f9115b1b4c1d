package external

import (
	"cmp"
	"fmt"

	"gorun/internal/phrase"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// An Arrival is one of a node's ranks, as its launcher has started it.
type Arrival struct {
	// Mask is empty for a rank that has not come.
	Mask cpuset.CPUs
	// CPUs, if set, is how many hardware threads the launcher has counted for the rank.
	CPUs int
	// Threads, if set, is how many threads the user wants it to run.
	Threads int
}

// DivideNode places all the ranks of a node at once, each as [Request.Place] would. The request has one app, and no
// nodes or count. The plan has a rank for each arrival, which is also the number of its app.
func DivideNode(request placement.Request, node placement.Node, arrivals []Arrival) (*placement.Plan, error) {
	r, someone := nodeInfo{Topology: node.Topology, CPUQuota: node.CPUQuota}, 0
	for i, arrival := range arrivals {
		threads := max(arrival.CPUs, arrival.Threads)
		r.Ranks = append(r.Ranks, rankInfo{LocalRank: i, Mask: arrival.Mask, Threads: threads})
		if node.Allowed = node.Allowed.Union(arrival.Mask); !arrival.Mask.Empty() {
			someone = i
		}
	}
	r.assumeAbsent(someone)
	sharers := map[cpuset.CPUs]int{}
	for _, info := range r.Ranks {
		sharers[info.Mask]++
	}
	for i, info := range r.Ranks {
		if info.Threads*sharers[info.Mask] > info.Mask.Len() { // as with the job's count, in a step of more ranks
			r.Ranks[i].Threads = 0
		}
	}
	whole := &placement.Plan{Nodes: []placement.PlannedNode{{Node: node}}, Ranks: make([]placement.Rank, len(arrivals))}
	done := map[cpuset.CPUs]bool{{}: true}
	for _, own := range r.Ranks {
		if done[own.Mask] {
			continue
		}
		done[own.Mask] = true
		share, err := newShare(request, r, own)
		if err != nil {
			return nil, err
		}
		part, err := placement.Map(share.request)
		if err != nil {
			return nil, share.blame(err)
		}
		for i, rank := range part.Ranks {
			local := share.ranks[i].LocalRank
			rank.ID, rank.LocalRank, rank.App = placement.RankID(local), local, placement.AppID(local)
			if cpus := arrivals[local].CPUs; len(share.ranks) == 1 && cpus <= rank.Owned.Len() {
				rank.Threads = cmp.Or(cpus, rank.Threads)
			}
			whole.Ranks[local] = rank
		}
		whole.Nodes[0].Usable = whole.Nodes[0].Usable.Union(part.Nodes[0].Usable)
		whole.Warnings, whole.Advice = append(whole.Warnings, part.Warnings...), append(whole.Advice, part.Advice...)
		whole.Advice = append(whole.Advice, share.warnings...)
	}
	return whole, nil
}

func (s share) blame(refusal error) error {
	return fmt.Errorf("the launcher gave %s the CPUs %s: %w",
		phrase.Count(len(s.ranks), "rank"), s.ranks[0].Mask, refusal)
}
