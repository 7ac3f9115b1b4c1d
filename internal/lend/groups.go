// Package lend plans --lend: which ranks share their cores while they wait in MPI, and the variables that tell
// libgorun-lend.so about them. It is pure.
//
// A rank that may borrow runs two threads on each of its places from the start (package omp sees to that), so its team
// never changes size. A neighbour that waits moves the second threads onto its own places, and back.
package lend

import (
	"cmp"
	"slices"

	"gorun/internal/cpuindex"
	"gorun/internal/lists"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// MostRanks is the size of the largest group, and the number of seats in the file that a group shares.
const MostRanks = 4

// Groups returns the groups that a plan's bound ranks would form, whether or not it was made for lending.
// They are in the order of their nodes, and each has its ranks in the order of their seats.
func Groups(plan *placement.Plan) [][]placement.RankID {
	return groupsOf(plan, func(placement.RankID) bool { return true })
}

// groupsOf is Groups for the ranks that may join one.
func groupsOf(plan *placement.Plan, mayJoin func(placement.RankID) bool) (groups [][]placement.RankID) {
	ranksOf := make([][]placement.RankID, len(plan.Nodes))
	for i, rank := range plan.Ranks {
		ranksOf[rank.Node] = append(ranksOf[rank.Node], placement.RankID(i))
	}
	machines := lists.Memo[*placement.Topology, *machine]{}
	for id, node := range plan.Nodes {
		ranks := ranksOf[id]
		if len(ranks) < 2 || node.Oversubscribed || node.Topology == nil {
			continue
		}
		claims := lists.Map(ranks, func(r placement.RankID) claim { return claim{plan.Ranks[r].Owned, mayJoin(r)} })
		m := machines.Get(node.Topology, func() *machine { return newMachine(node.Topology) })
		if !slices.Equal(claims, m.claims) {
			m.claims, m.groups = claims, m.group(claims)
		}
		for _, group := range m.groups {
			groups = append(groups, lists.Map(group, func(local int) placement.RankID { return ranks[local] }))
		}
	}
	return groups
}

// A Pool tells the groups of a plan apart, once [Arrange] has formed them.
type Pool struct {
	node placement.NodeID
	cpus cpuset.CPUs
}

// PoolOf returns what a rank has in common with the others of its group, and with no other rank.
func PoolOf(rank *placement.Rank) Pool { return Pool{rank.Node, rank.Owned.Union(rank.Borrowable)} }

// A claim is all that the grouping needs to know of a rank.
type claim struct {
	owned   cpuset.CPUs
	mayJoin bool
}

// A machine is an indexed topology. It remembers its last node's claims and groups, since the next is usually alike.
type machine struct {
	cores, caches, numaNodes, packages *cpuindex.Index

	claims []claim
	groups [][]int
}

func newMachine(t *placement.Topology) *machine {
	all := t.All()
	index := func(level placement.Level) *cpuindex.Index { return cpuindex.New(t.Objects(level, all)) }
	lastCache := placement.L3Cache
	if len(t.L3Caches) == 0 {
		lastCache = placement.L2Cache
	}
	return &machine{
		cores: index(placement.Core), caches: index(lastCache),
		numaNodes: index(placement.NUMA), packages: index(placement.Package),
	}
}

// A member is a rank that lies within one NUMA node and one package.
type member struct {
	local, firstCore int
	home             home
}

// A home is the positions of the objects that hold a rank. A cache may be wider than a NUMA node, or narrower.
type home struct{ pkg, numaNode, cache int }

// These stand in for an object's position.
const (
	inNone    = -1 // the topology does not have that level
	inSeveral = -2
)

func holder(level *cpuindex.Index, cpus cpuset.CPUs) int {
	i := level.First(cpus)
	if i != inNone && !cpus.Within(level.Objects()[i]) {
		return inSeveral
	}
	return i
}

// group returns the groups of one node, as indexes into claims.
func (m *machine) group(claims []claim) (groups [][]int) {
	var left []member
	for _, near := range lists.GroupBy(m.members(claims), func(r member) home { return r.home }) {
		if len(near) == 1 || near[0].home.cache < 0 {
			left = append(left, near...)
		} else {
			groups = append(groups, divide(near)...)
		}
	}
	for _, near := range lists.GroupBy(left, func(r member) home { return home{r.home.pkg, r.home.numaNode, 0} }) {
		if len(near) > 1 {
			groups = append(groups, divide(near)...)
		}
	}
	return groups
}

// members returns the ranks that can be in a group, in hardware order.
func (m *machine) members(claims []claim) (members []member) {
	owners := map[cpuset.CPU]int{}
	for _, c := range claims {
		for cpu := range c.owned.All() {
			owners[cpu]++
		}
	}
	for local, c := range claims {
		fit := c.mayJoin && !c.owned.Empty()
		for cpu := range c.owned.All() {
			fit = fit && owners[cpu] == 1
		}
		at := home{holder(m.packages, c.owned), holder(m.numaNodes, c.owned), holder(m.caches, c.owned)}
		if fit && at.pkg != inSeveral && at.numaNode != inSeveral {
			members = append(members, member{local, m.cores.First(c.owned), at})
		}
	}
	slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(a.firstCore, b.firstCore) })
	return members
}

// divide cuts two or more ranks into the fewest groups, as equal as they can be.
func divide(members []member) (groups [][]int) {
	for left := (len(members) + MostRanks - 1) / MostRanks; left > 0; left-- {
		size := (len(members) + left - 1) / left
		groups = append(groups, lists.Map(members[:size], func(r member) int { return r.local }))
		members = members[size:]
	}
	return groups
}
