package placement

import (
	"cmp"
	"slices"

	"gorun/internal/lists"
	"gorun/placement/cpuset"
)

// onNodesWithRoom returns a request for the same ranks as the plan alone has, in which each program that has
// alternatives is confined to the room that leases leave on those nodes. It only counts CPUs and GPUs: whether the
// ranks really fit shows when the request is mapped.
func onNodesWithRoom(request Request, alone *Plan) (_ Request, found bool) {
	elsewhere := onSameNodes(request, alone)
	offers, sizes, byApp := lists.Memo[search, offer]{}, rankSizes{}, alone.ranksByApp()
	for i, app := range request.Apps {
		if app.Alternatives == nil || len(app.Sequence) > 0 {
			continue
		}
		moved := &elsewhere.Apps[i]
		s := search{among: lists.IDOf(app.Alternatives.Nodes), need: needOf(alone, byApp[i], app.Policy, sizes)}
		if app.Alternatives.SameCount {
			s.nodes = len(moved.Nodes)
			s.enough = slices.MaxFunc(moved.Nodes, func(a, b NodeSlots) int { return a.Slots - b.Slots }).Slots
		}
		o := offers.Get(s, func() offer { return s.find(alone, app.Alternatives.Nodes) })
		if o.room < moved.Ranks {
			return request, false
		}
		moved.Nodes, moved.Alternatives, found = o.nodes, app.Alternatives, true
	}
	return elsewhere, found
}

// A search is all that a program's new nodes depend on, so that programs that are alike share the work.
type search struct {
	among lists.ID[NodeSlots]
	need  need
	// nodes, if set, is how many nodes the program must use, and enough is the most ranks that it has had on one.
	nodes, enough int
}

// An offer is some nodes, each with the ranks that it has room for, and the sum of those.
type offer struct {
	nodes []NodeSlots
	room  int
}

func (s search) find(plan *Plan, among []NodeSlots) offer {
	var open []NodeSlots
	for _, node := range among {
		if room := min(s.need.room(plan.Nodes[node.Node]), cmp.Or(node.Slots, unlimited)); room > 0 {
			open = append(open, NodeSlots{node.Node, room})
		}
	}
	if s.nodes > 0 {
		open = s.roomiest(open)
	}
	return offer{open, lists.Sum(open, func(node NodeSlots) int { return node.Slots })}
}

// roomiest picks as many of the open nodes as the program used, or none if too few are open. It prefers nodes with more
// room, and among the nodes that have room enough, the earlier ones.
func (s search) roomiest(open []NodeSlots) []NodeSlots {
	if len(open) < s.nodes {
		return nil
	}
	slices.SortStableFunc(open, func(a, b NodeSlots) int {
		return cmp.Compare(min(b.Slots, s.enough), min(a.Slots, s.enough))
	})
	open = open[:s.nodes]
	slices.SortFunc(open, func(a, b NodeSlots) int { return cmp.Compare(a.Node, b.Node) })
	return open
}

// A need is the least that a program's ranks take of a node.
type need struct {
	unit Level
	// cpus and ownGPUs are what each rank takes. nodeGPUs is how many GPUs a node must have, however ranks share them.
	cpus, ownGPUs, nodeGPUs int
}

func needOf(plan *Plan, ranks []Rank, policy Policy, sizes rankSizes) need {
	n := need{cpus: unlimited, ownGPUs: policy.GPUs, nodeGPUs: unlimited}
	for _, rank := range ranks {
		n.unit, n.cpus, n.nodeGPUs = rank.Unit, min(n.cpus, sizes.of(plan, rank)), min(n.nodeGPUs, rank.GPUs.Len())
	}
	return n
}

// room returns how many of the program's ranks fit in the part of a node that no other job has leased.
func (n need) room(node PlannedNode) int {
	ranks, gpus := cmp.Or(node.Slots, MaxRanksPerNode), len(node.freeGPUs())
	if gpus < n.nodeGPUs {
		return 0
	}
	if n.ownGPUs > 0 {
		ranks = min(ranks, gpus/n.ownGPUs)
	}
	if n.cpus > 0 {
		leased := cpuset.Join(lists.Map(node.Leases, func(lease Lease) cpuset.CPUs { return lease.CPUs })...)
		free := node.Usable.Minus(node.Topology.widen(Core, leased))
		ranks = min(ranks, len(node.Topology.Objects(n.unit, free))/n.cpus)
	}
	return ranks
}
