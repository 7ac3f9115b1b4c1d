package placement

import "slices"

// order sorts the ranks that a program has added to a host into the order of their ids. It moves none.
func (h *host) order(p *Policy, ranks []*mappedRank) {
	inObject := map[int]int{}
	for onHost, r := range ranks {
		if p.OrderOver != "" {
			r.object = h.level(p.OrderOver).First(r.given)
		}
		r.sortKey = p.sortKey(onHost, r.object, inObject[r.object])
		inObject[r.object]++
	}
	slices.SortFunc(ranks, func(a, b *mappedRank) int { return slices.Compare(a.sortKey[:], b.sortKey[:]) })
}

// A sortKey orders a host's ranks. Numbers are given out in rounds of all the hosts, and it starts with the round.
type sortKey [3]int

func (k sortKey) round() int { return k[0] }

// sortKey orders a rank by how many came before it on the host and in its object.
func (p *Policy) sortKey(onHost, object, inObject int) sortKey {
	switch p.Order {
	case ByObject:
		return sortKey{0, object, onHost}
	case AcrossNodes:
		return sortKey{onHost / p.Turn, onHost}
	case AcrossObjects:
		return sortKey{0, inObject, object}
	case AcrossAllObjects:
		return sortKey{inObject, object}
	default:
		return sortKey{0, onHost}
	}
}

// numberInRounds gives ids to a program's ranks, which are in order on each host.
func (m *mapper) numberInRounds(shares []*share) {
	open := slices.Clone(shares)
	for round := 0; len(open) > 0; round++ {
		for _, s := range open {
			h := s.node()
			h.ids = slices.Grow(h.ids, len(h.ranks)-len(h.ids))
			for !h.numbered() && h.ranks[len(h.ids)].sortKey.round() == round {
				h.ids = append(h.ids, RankID(m.placed))
				m.placed++
			}
		}
		open = slices.DeleteFunc(open, func(s *share) bool { return s.node().numbered() })
	}
}

func (h *host) numbered() bool { return len(h.ids) == len(h.ranks) }

// numberInSequence gives a program's ranks the ids of their places in its sequence.
func (m *mapper) numberInSequence(shares []*share) {
	first := m.placed
	for _, s := range shares {
		h := s.node()
		for _, position := range s.positions {
			h.ids = append(h.ids, RankID(first+position))
		}
		m.placed += len(s.positions)
	}
}
