package placement

import (
	"cmp"
	"slices"

	"gorun/internal/lists"
)

// distributeInSlots gives ranks to the nodes as the policy's Sharing says. Like the two functions that it calls, it
// returns how many ranks are left over.
func (p *Policy) distributeInSlots(shares []*share, d deal) int {
	ranks, most := d.ranks, d.inSlots
	switch p.Sharing {
	case FillNodes:
		return distributeCyclic(shares, ranks, most, most.of)
	case CycleNodes:
		return distributeCyclic(shares, ranks, most, func(*share) int { return p.Turn })
	case CycleObjects:
		return distributeCyclic(shares, ranks, most, func(s *share) int { return s.objects })
	default:
		return distributeInProportion(shares, ranks, most, d.otherSlots)
	}
}

// distributeCyclic goes round the hosts, and gives each a block of ranks at a time until that host is full.
func distributeCyclic(shares []*share, ranks int, most rankLimit, block func(*share) int) int {
	for open := slices.Clone(shares); ranks > 0 && len(open) > 0; {
		for _, s := range open {
			ranks -= s.take(min(block(s), ranks), most)
		}
		open = slices.DeleteFunc(open, func(s *share) bool { return s.ranks >= s.room(most) })
	}
	return ranks
}

// distributeInProportion gives each host ranks in proportion to its slots. It rounds each host's part down, and gives
// the ranks that are left to the hosts with the largest remainders.
func distributeInProportion(shares []*share, ranks int, most rankLimit, otherSlots int) int {
	for open := slices.Clone(shares); ranks > 0; {
		open = slices.DeleteFunc(open, func(s *share) bool { return s.ranks >= s.room(most) })
		slots, offered := otherSlots+lists.Sum(open, func(s *share) int { return s.slots }), ranks
		if slots == 0 {
			break
		}
		capped := false
		for _, s := range open {
			part := offered * s.slots / slots
			taken := s.take(part, most)
			ranks, capped = ranks-taken, capped || taken < part
		}
		if capped {
			continue
		}
		remainder := func(s *share) int { return offered * s.slots % slots }
		slices.SortStableFunc(open, func(a, b *share) int { return cmp.Compare(remainder(b), remainder(a)) })
		for _, s := range open {
			ranks -= s.take(min(1, ranks), most)
		}
	}
	return ranks
}

// giveEveryNodeARank moves a rank to each host that has none, from the last host that has two or more.
func giveEveryNodeARank(shares []*share, most rankLimit) {
	donor := len(shares) - 1
	for _, s := range shares {
		for donor >= 0 && shares[donor].ranks < 2 {
			donor--
		}
		if donor >= 0 && s.ranks == 0 {
			shares[donor].ranks -= s.take(1, most)
		}
	}
}

// take adds as many of the offered ranks to the share as its limit allows, and returns how many it added.
func (s *share) take(offered int, most rankLimit) int {
	taken := max(min(offered, s.room(most)-s.ranks), 0)
	s.ranks += taken
	return taken
}
