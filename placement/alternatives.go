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
	for i, app := range request.Apps {
		if app.Alternatives == nil || len(app.Sequence) > 0 {
			continue
		}
		moved := &elsewhere.Apps[i]
		need := needOf(alone, AppID(i), app.Policy)
		var open []NodeSlots
		for _, node := range app.Alternatives.Nodes {
			if room := min(need.room(alone.Nodes[node.Node]), cmp.Or(node.Slots, unlimited)); room > 0 {
				open = append(open, NodeSlots{node.Node, room})
			}
		}
		if app.Alternatives.SameCount {
			open = roomiest(open, moved.Nodes)
		}
		if lists.Sum(open, func(node NodeSlots) int { return node.Slots }) < moved.Ranks {
			return request, false
		}
		moved.Nodes, moved.Alternatives, found = open, app.Alternatives, true
	}
	return elsewhere, found
}

// roomiest picks as many of the open nodes as the program used, or none if too few are open. It prefers nodes with more
// room, and among the nodes that have room enough, the earlier ones.
func roomiest(open, used []NodeSlots) []NodeSlots {
	if len(open) < len(used) {
		return nil
	}
	enough := slices.MaxFunc(used, func(a, b NodeSlots) int { return cmp.Compare(a.Slots, b.Slots) }).Slots
	slices.SortStableFunc(open, func(a, b NodeSlots) int {
		return cmp.Compare(min(b.Slots, enough), min(a.Slots, enough))
	})
	open = open[:len(used)]
	slices.SortFunc(open, func(a, b NodeSlots) int { return cmp.Compare(a.Node, b.Node) })
	return open
}

// A need is the least that a program's ranks take of a node.
type need struct {
	unit Level
	// cpus and ownGPUs are what each rank takes. nodeGPUs is how many GPUs a node must have, however ranks share them.
	cpus, ownGPUs, nodeGPUs int
}

func needOf(plan *Plan, app AppID, policy Policy) need {
	n, sizes := need{cpus: unlimited, ownGPUs: policy.GPUs, nodeGPUs: unlimited}, rankSizes{}
	for _, rank := range plan.Ranks {
		if rank.App == app {
			n.unit, n.cpus, n.nodeGPUs = rank.Unit, min(n.cpus, sizes.of(plan, rank)), min(n.nodeGPUs, rank.GPUs.Len())
		}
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
