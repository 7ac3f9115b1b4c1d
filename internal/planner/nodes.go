package planner

import (
	"cmp"

	"gorun/internal/lists"
	"gorun/internal/protocol"
	"gorun/internal/rank/setup"
	"gorun/omp"
)

// ByNode returns each distinct way in which a node is used, and an index into those for each node.
func (l *Layout) ByNode() (layouts []protocol.NodeLayout, layoutOf []int) {
	ranksOf := make([][]int, len(l.Plan.Nodes))
	for i, rank := range l.Plan.Ranks {
		ranksOf[rank.Node] = append(ranksOf[rank.Node], i)
	}
	for id, node := range l.Plan.Nodes {
		layout := protocol.NodeLayout{
			Oversubscribed: node.Oversubscribed, Allowed: node.Allowed, Spare: node.Usable.Union(node.Reserved()),
			Ranks: lists.Map(ranksOf[id], l.bindingOf),
		}
		for _, rank := range layout.Ranks {
			layout.Spare = layout.Spare.Minus(cmp.Or(rank.Owned, rank.Mask))
		}
		layoutOf = append(layoutOf, lists.Intern(&layouts, layout))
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
