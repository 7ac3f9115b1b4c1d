package planner

import (
	"cmp"
	"hash/maphash"
	"reflect"
	"slices"

	"gorun/internal/protocol"
	"gorun/internal/rank/setup"
	"gorun/omp"
	"gorun/placement/cpuset"
)

// ByNode returns each distinct way in which a node is used, and an index into those for each node.
func (l *Layout) ByNode() (layouts []protocol.NodeLayout, layoutOf []int) {
	ranksOf := make([][]int, len(l.Plan.Nodes))
	for i, rank := range l.Plan.Ranks {
		ranksOf[rank.Node] = append(ranksOf[rank.Node], i)
	}
	// Every agent gets all the layouts, so each must be listed once, however many there are and in whatever order.
	// Only those whose masks have the same hash are compared.
	seed, byHash := maphash.MakeSeed(), map[uint64][]int{}
	var ranks []setup.RankBinding
	var taken []cpuset.CPUs
	for id, node := range l.Plan.Nodes {
		hash := maphash.Comparable(seed, node.Allowed)
		ranks, taken = ranks[:0], taken[:0]
		for _, i := range ranksOf[id] {
			rank := l.bindingOf(i)
			ranks, taken = append(ranks, rank), append(taken, cmp.Or(rank.Owned, rank.Mask))
			hash = 31*hash + maphash.Comparable(seed, rank.Mask)
		}
		layout := protocol.NodeLayout{
			Oversubscribed: node.Oversubscribed, Allowed: node.Allowed,
			Spare: node.Usable.Union(node.Reserved()).Minus(cpuset.Join(taken...)),
		}
		if len(ranks) > 0 {
			layout.Ranks = ranks
		}
		at := slices.IndexFunc(byHash[hash], func(i int) bool { return reflect.DeepEqual(layouts[i], layout) })
		if at < 0 {
			at = len(byHash[hash])
			byHash[hash] = append(byHash[hash], len(layouts))
			layout.Ranks = slices.Clone(layout.Ranks) // the next node reuses the buffer
			layouts = append(layouts, layout)
		}
		layoutOf = append(layoutOf, byHash[hash][at])
	}
	return layouts, layoutOf
}

func (l *Layout) bindingOf(rank int) setup.RankBinding {
	var openMP omp.Settings
	if l.OpenMP != nil {
		openMP = l.OpenMP[rank]
	}
	return setup.BindingOf(l.Plan.Ranks[rank], openMP)
}
