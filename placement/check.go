package placement

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gorun/placement/cpuset"
)

// check returns an error if the plan is inconsistent: if ranks are out of order, a mask is not within its node's usable
// CPUs, a rank owns CPUs outside its mask, or ranks own the same CPUs and the advice does not say so. Map checks every
// plan that it returns, so that a bug here cannot misplace ranks unnoticed.
func (p *Plan) check() error {
	if p == nil || len(p.Ranks) == 0 {
		return errors.New("it has no ranks")
	}
	online := onlineCPUs{}
	for _, node := range p.Nodes {
		if node.Topology == nil || !node.Usable.Within(node.Allowed) ||
			!node.Allowed.Within(online.permitted(node.Node)) {
			return fmt.Errorf("the usable CPUs of %s, %s, are not all online and allowed", node.Name, node.Usable)
		}
	}
	local := make([]int, len(p.Nodes))
	admitsSharing := slices.ContainsFunc(p.Advice, func(a string) bool { return strings.HasSuffix(a, sharedCPUs) })
	owned := make([]cpuset.CPUs, len(p.Nodes))
	for i, rank := range p.Ranks {
		onNode := rank.Node >= 0 && int(rank.Node) < len(p.Nodes)
		if rank.ID != RankID(i) || !onNode || rank.LocalRank != local[rank.Node] {
			return fmt.Errorf("rank %d is out of order, or on no node", i)
		}
		node := &p.Nodes[rank.Node]
		if err := rank.check(node.Usable); err != nil {
			return fmt.Errorf("rank %d: %w", i, err)
		}
		if rank.Owned.Overlaps(owned[rank.Node]) && (!node.Oversubscribed || !admitsSharing) {
			shared := rank.Owned.Intersect(owned[rank.Node])
			return fmt.Errorf("rank %d shares CPUs %s with another, and the plan does not say so", i, shared)
		}
		local[rank.Node]++
		owned[rank.Node] = owned[rank.Node].Union(rank.Owned)
	}
	return nil
}

func (r Rank) check(usable cpuset.CPUs) error {
	switch {
	case r.Mask.Empty() || !r.Mask.Within(usable):
		return fmt.Errorf("its mask %q is not a part of the usable CPUs %s", r.Mask, usable)
	case r.Binding == Bound && (r.Owned.Empty() || !r.Owned.Within(r.Mask)):
		return fmt.Errorf("what it owns, %q, is not a part of its mask %s", r.Owned, r.Mask)
	case r.Binding != Bound && !r.Owned.Empty():
		return errors.New("it is unbound, yet has CPUs of its own")
	}
	return nil
}
