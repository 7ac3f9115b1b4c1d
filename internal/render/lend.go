package render

import (
	"slices"

	"gorun/internal/lend"
	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/placement"
)

// lenders returns, for those of some ranks that have threads to borrow with, the ranks whose CPUs they may borrow.
// ranks must be in order, and hold whole nodes.
func (l *Layout) lenders(ranks []*placement.Rank) map[placement.RankID]string {
	lenders := map[placement.RankID]string{}
	ranks = lists.Filter(ranks, func(r *placement.Rank) bool { return !r.Borrowable.Empty() })
	for _, members := range lists.GroupBy(ranks, lend.PoolOf) {
		ids := lists.Map(members, func(r *placement.Rank) int { return int(r.ID) })
		for i, rank := range members {
			if places := l.OpenMP[rank.ID].Places; len(places) > len(lists.Unique(places)) {
				lenders[rank.ID] = phrase.Ranges(slices.Concat(ids[:i], ids[i+1:]))
			}
		}
	}
	return lenders
}
