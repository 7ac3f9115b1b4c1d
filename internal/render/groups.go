package render

import (
	"hash/maphash"
	"slices"

	"gorun/placement"
)

// A nodeGroup is nodes that have the same hardware and use it in the same way. Only the first of them is drawn.
type nodeGroup []host

type host struct {
	*placement.PlannedNode
	ranks []*placement.Rank
}

// groups groups the nodes that are alike. The groups are in the order of their first nodes.
func (l *Layout) groups() []nodeGroup {
	hosts := make([]host, len(l.Plan.Nodes))
	for i := range hosts {
		hosts[i].PlannedNode = &l.Plan.Nodes[i]
	}
	for i, rank := range l.Plan.Ranks {
		hosts[rank.Node].ranks = append(hosts[rank.Node].ranks, &l.Plan.Ranks[i])
	}
	var groups []nodeGroup
	seed := maphash.MakeSeed()
	candidates := map[outline][]int{} // indexes into groups
	for _, h := range hosts {
		key := h.outline(seed)
		if i := slices.IndexFunc(candidates[key], func(g int) bool { return l.alike(groups[g][0], h) }); i >= 0 {
			g := candidates[key][i]
			groups[g] = append(groups[g], h)
		} else {
			candidates[key] = append(candidates[key], len(groups))
			groups = append(groups, nodeGroup{h})
		}
	}
	return groups
}

// An outline is a hash that is equal for nodes that are alike, which spares comparing those that are not.
type outline uint64

func (h host) outline(seed maphash.Seed) (sum outline) {
	for _, r := range h.ranks {
		sum = 31*sum + outline(maphash.Comparable(seed, r.Mask)) + outline(r.App)
	}
	return sum
}

// alike reports whether two nodes can share a picture. It compares topologies by their contents, since each real node
// reports its own.
func (l *Layout) alike(first, second host) bool {
	s, t := first.Topology, second.Topology
	return slices.EqualFunc(first.ranks, second.ranks, l.placedAlike) &&
		slices.Equal(first.Excluded, second.Excluded) && first.CPUQuota == second.CPUQuota &&
		(s == t || slices.Equal(s.Cores, t.Cores) && slices.Equal(s.Packages, t.Packages) &&
			slices.Equal(s.NUMANodes, t.NUMANodes) && s.Efficiency == t.Efficiency)
}

func (l *Layout) placedAlike(a, b *placement.Rank) bool {
	ompA, ompB := &l.OpenMP[a.ID], &l.OpenMP[b.ID]
	return a.App == b.App && a.Binding == b.Binding && a.Mask == b.Mask && a.Owned == b.Owned && a.GPUs == b.GPUs &&
		a.Tile == b.Tile && a.Memory == b.Memory && a.Borrowable == b.Borrowable &&
		ompA.NumThreads == ompB.NumThreads && slices.Equal(ompA.Places, ompB.Places)
}

// stride returns by how much rank numbers rise from each node to the next, if that is always the same.
func (g nodeGroup) stride() (stride placement.RankID, regular bool) {
	if len(g) < 2 || len(g[0].ranks) == 0 {
		return 0, false
	}
	stride = g[1].ranks[0].ID - g[0].ranks[0].ID
	for i, h := range g[1:] {
		if !slices.EqualFunc(g[i].ranks, h.ranks, func(a, b *placement.Rank) bool { return b.ID-a.ID == stride }) {
			return 0, false
		}
	}
	return stride, stride > 0
}
