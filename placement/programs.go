package placement

import (
	"fmt"
	"slices"

	"gorun/internal/lists"
	"gorun/placement/cpuset"
)

// partFor returns a node as one program sees it. That is the node itself, unless some program has a Selection of its
// own. Then it is a host with only this program's CPUs, and with those of the earlier ranks that its layout must take
// into account.
func (m *mapper) partFor(h *host, app *App) (*host, error) {
	if !m.ownSets {
		return h, nil
	}
	key := partKey{h.view, app}
	if m.parts[key] == nil {
		selection := m.request.Select
		if app.Select.narrows() {
			selection = app.Select
		}
		v, err := m.viewOf(h.Node, selection, app.Policy.Unit)
		if err != nil {
			return nil, err
		}
		if m.avoidLeases {
			v = v.withoutLeases(h.Leases)
		}
		m.parts[key] = v
	}
	own := &load{view: m.parts[key], selected: h.selected || app.Select.narrows()}
	part := &host{Node: h.Node, load: own, id: h.id, whole: h}
	part.ranks = lists.Filter(h.ranks, func(r *mappedRank) bool {
		// A balanced layout moves the earlier ranks, and must not move one out of its own program's CPU set.
		return r.within == part.usable || !app.Policy.balanced() && r.given.Overlaps(part.usable)
	})
	return part, nil
}

// knownPart is partFor for a node on the program's roster, for which partFor has succeeded before.
func (m *mapper) knownPart(h *host, id AppID) *host {
	part, _ := m.partFor(h, m.rosters[id].app)
	return part
}

type partKey struct {
	node *view
	app  *App
}

// slotsTaken counts the ranks on the whole node, even if the host is only a part of it.
func (h *host) slotsTaken() int {
	if h.whole != nil {
		return len(h.whole.ranks)
	}
	return len(h.ranks)
}

// passOn adds the ranks that were placed on a part of a node to the whole node, along with the part's remarks. It
// returns those ranks as a slice of the whole node's ranks, so that sorting them sorts the node's.
func (h *host) passOn(added []*mappedRank) []*mappedRank {
	whole := h.whole
	if whole == nil {
		return added
	}
	for _, r := range added {
		r.within = h.usable
	}
	for _, r := range h.remarks {
		whole.remark(r)
	}
	whole.outOfCPUs = whole.outOfCPUs || h.outOfCPUs
	whole.ranks = append(whole.ranks, added...)
	return whole.ranks[len(whole.ranks)-len(added):]
}

// keepToOwnSets narrows a node to the CPU sets of the programs that it runs.
func (h *host) keepToOwnSets() {
	if sets := cpuset.Join(lists.Map(h.ranks, func(r *mappedRank) cpuset.CPUs { return r.within })...); !sets.Empty() {
		h.view = h.restrictTo(sets, "the CPU set")
	}
}

// trimMasks cuts each mask, which binding may have widened, down to its program's CPU set.
func (h *host) trimMasks() error {
	for _, r := range h.ranks {
		if r.within.Empty() {
			continue
		}
		if r.Binding == Bound && !r.given.Within(r.within) {
			return fmt.Errorf("on %s, rank %d cannot both keep to its program's CPU set and follow its GPUs or "+
				"the CPU quota; choose its CPUs with a binding", h.Name, r.ID)
		}
		r.Mask = r.Mask.Intersect(r.within)
	}
	return nil
}

// goesRound reports whether ranks go to the nodes in turn, in the order of their numbers.
func (a *App) goesRound() bool {
	return a.Policy.Sharing == CycleNodes && a.Policy.Order == AcrossNodes && len(a.Sequence) == 0
}

// start returns the place on its roster of the node where a program begins.
func (m *mapper) start(id AppID, r *roster) int {
	if id == 0 {
		return 0
	}
	switch app := &m.request.Apps[id]; {
	case app.Policy.Rules.Start == ResumeRound && app.goesRound() && m.request.Apps[id-1].goesRound():
		if place, listed := r.places[m.nodeOf(m.placed-1)]; listed {
			return (place + 1) % len(r.nodes)
		}
	case app.Policy.Rules.Start == WherePreviousBegan:
		first := r.places[m.nodeOf(m.placed-lists.Sum(m.previous, func(s *share) int { return s.ranks }))]
		if next := r.tally(slotsAlone).open(first, 1, 0); next != nil {
			return next[0]
		}
		return first
	}
	return 0
}

// nodeOf returns the node of one of the previous program's ranks.
func (m *mapper) nodeOf(rank int) NodeID {
	has := func(s *share) bool { return slices.Contains(s.host.ids[len(s.host.ids)-s.ranks:], RankID(rank)) }
	return m.previous[slices.IndexFunc(m.previous, has)].host.id
}
