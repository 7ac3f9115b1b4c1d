package placement

import (
	"slices"

	"gorun/internal/lists"
)

// order sorts the ranks that a program has added to a host into the order in which they will be numbered. It does not
// change any rank's CPUs.
func (h *host) order(p *Policy, ranks []*mappedRank) {
	inObject := map[int]int{}
	if p.OrderOver != "" {
		h.findOrderObjects(p, ranks)
	}
	for onHost, r := range ranks {
		r.sortKey = p.sortKey(onHost, r.object, inObject[r.object])
		inObject[r.object]++
	}
	slices.SortFunc(ranks, func(a, b *mappedRank) int { return slices.Compare(a.sortKey[:], b.sortKey[:]) })
}

// findOrderObjects sets each rank's object to one of [Policy.OrderOver]: the one that has the rank's CPUs. Open MPI 4
// numbers ranks before it binds them, so under [RoundRobin.LeastUsed] the ranks that were mapped to an object count as
// going round the objects that it touches.
func (h *host) findOrderObjects(p *Policy, ranks []*mappedRank) {
	over := h.level(p.OrderOver)
	layout, _ := p.Layout.(RoundRobin)
	if !layout.LeastUsed {
		for _, r := range ranks {
			r.object = over.First(r.given)
		}
		return
	}
	touched, earlier := lists.Map(layout.objects(h).Objects(), over.Touched), map[int]int{}
	for _, r := range ranks {
		mapped := r.object
		if objects := touched[mapped]; len(objects) > 0 && p.Order == ByObject {
			r.object = objects[0]
		} else if len(objects) > 0 {
			r.object = objects[earlier[mapped]%len(objects)]
		}
		earlier[mapped]++
	}
}

// A sortKey orders a host's ranks. Rank numbers are given out in rounds, each of which visits all the hosts, and the
// key's first element is the round in which a rank gets its number.
type sortKey [3]int

func (k sortKey) round() int { return k[0] }

// sortKey returns the key of a rank in the given object. onHost and inObject count the ranks that were placed before it
// on its host and in its object.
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

// numberInRounds gives ids to a program's ranks, which order has already sorted on each host.
func (m *mapper) numberInRounds(shares []*share) {
	open := slices.Clone(shares)
	for round := 0; len(open) > 0; round++ {
		for _, s := range open {
			h := s.host
			h.ids = slices.Grow(h.ids, len(h.ranks)-len(h.ids))
			for !h.numbered() && h.ranks[len(h.ids)].sortKey.round() == round {
				h.ids = append(h.ids, RankID(m.placed))
				m.placed++
			}
		}
		open = slices.DeleteFunc(open, func(s *share) bool { return s.host.numbered() })
	}
}

func (h *host) numbered() bool { return len(h.ids) == len(h.ranks) }

// numberInSequence numbers a program's ranks by their positions in its sequence.
func (m *mapper) numberInSequence(shares []*share) {
	first := m.placed
	for _, s := range shares {
		h := s.host
		for _, position := range s.positions {
			h.ids = append(h.ids, RankID(first+position))
		}
		m.placed += len(s.positions)
	}
}
