package placement

import (
	"cmp"
	"fmt"
	"slices"

	"gorun/internal/lists"
)

// A roster is a list of nodes with their capacities under one policy. Programs with the same list and policy share a
// roster, so that each pays for the few nodes that it can get, and not for the whole list.
type roster struct {
	// app is the first of the programs, and users counts those that have yet to be placed.
	app   *App
	users int

	nodes []NodeSlots
	// places finds a node in nodes. capacities is indexed by place. A tally is made when it is first needed.
	places     map[NodeID]int
	capacities []capacity
	tallies    lists.Memo[rankLimit, tally]
	// seen is how much of mapper.filled the capacities take into account.
	seen int
}

// rostersOf returns the roster of each program. They are empty until they are updated.
func rostersOf(apps []App) (rosters []*roster) {
	type key struct {
		nodes  lists.ID[NodeSlots]
		policy string
	}
	known := lists.Memo[key, *roster]{}
	for i, app := range apps {
		policy, use := app.Policy, app.Policy.GPUUse
		policy.GPUUse = nil // it would be printed as an address
		if _, pinned := policy.Layout.(Pins); pinned {
			policy.Layout = Pins{} // no capacity depends on them
		}
		k := key{nodes: lists.IDOf(app.Nodes)}
		if len(apps) > 1 {
			k.policy = fmt.Sprintf("%#v %#v %#v", policy, use, app.Select)
		}
		r := known.Get(k, func() *roster { return &roster{app: &apps[i]} })
		r.users++
		rosters = append(rosters, r)
	}
	return rosters
}

// update works out the capacities of the nodes that have got ranks since the last update, or at first of all nodes.
func (m *mapper) update(r *roster) error {
	var stale []int
	news := m.filled[r.seen:]
	r.seen = len(m.filled)
	if len(news) < len(r.nodes) {
		for _, node := range news {
			if place, listed := r.places[node]; listed {
				stale = append(stale, place)
			}
		}
		slices.Sort(stale)
		stale = slices.Compact(stale)
	} else {
		r.reset(m.hosts)
		stale = r.everyPlace()
	}
	hostAt := func(place int) *host { return m.hosts[r.nodes[place].Node] }
	slotsAt := func(place int) int { return cmp.Or(r.nodes[place].Slots, unlimited) }
	for _, alike := range groupAlike(stale, hostAt, slotsAt) {
		c, err := m.capacityFor(hostAt(alike[0]), r.app)
		if err != nil {
			return err
		}
		c.slots = min(c.slots, slotsAt(alike[0]))
		for _, place := range alike {
			r.capacities[place] = c
		}
	}
	for limit, t := range r.tallies {
		for _, place := range stale {
			t.set(place, subtotalOf(&r.capacities[place], limit))
		}
	}
	return nil
}

// reset lists the nodes without their capacities.
func (r *roster) reset(hosts []*host) {
	if r.nodes = r.app.Nodes; len(r.nodes) == 0 {
		r.nodes = lists.Map(hosts, func(h *host) NodeSlots { return NodeSlots{Node: h.id} })
	}
	r.places, r.tallies = make(map[NodeID]int, len(r.nodes)), lists.Memo[rankLimit, tally]{}
	r.capacities = make([]capacity, len(r.nodes))
	for place, node := range r.nodes {
		r.places[node.Node] = place
	}
}

func (r *roster) everyPlace() []int {
	places := make([]int, len(r.nodes))
	for place := range places {
		places[place] = place
	}
	return places
}

func (r *roster) tally(limit rankLimit) tally {
	return r.tallies.Get(limit, func() tally { return newTally(r.capacities, limit) })
}

// mostIdleRosters bounds the memory of rosters that wait for a later program. Any others are worked out again.
const mostIdleRosters = 32

// release frees a roster whose program has been placed, unless it is kept for a later one.
func (m *mapper) release(r *roster) {
	m.idle = slices.DeleteFunc(m.idle, func(idle *roster) bool { return idle == r })
	if r.users--; r.users > 0 && len(m.idle) < mostIdleRosters {
		m.idle = append(m.idle, r)
	} else {
		*r = roster{app: r.app, users: r.users}
	}
}

// candidates returns places that include every node that could get a rank of a deal. No more nodes get ranks than there
// are ranks, and every way of sharing prefers the earlier nodes or, in proportion, those with more slots.
func (r *roster) candidates(first int, d deal) []int {
	if d.ranks >= len(r.nodes) {
		return r.everyPlace()
	}
	places := slices.Concat(r.tally(d.inSlots).open(first, d.ranks, 0), r.tally(d.pastSlots).open(first, d.ranks, 0))
	if r.app.Policy.Sharing == InProportion {
		places = append(places, r.tally(d.inSlots).largest(first, d.ranks)...)
	}
	return places
}

// named returns the places of those nodes of a sequence that are on the roster.
func (r *roster) named(sequence []NodeID) (places []int) {
	seen := map[NodeID]bool{}
	for _, node := range sequence {
		if place, listed := r.places[node]; listed && !seen[node] {
			seen[node], places = true, append(places, place)
		}
	}
	return places
}

// sharesAt returns an empty share for each of some places, which it reorders, going round from the place first.
func (m *mapper) sharesAt(r *roster, first int, places []int) []*share {
	slices.Sort(places)
	places = slices.Compact(places)
	at, _ := slices.BinarySearch(places, first)
	return lists.Map(slices.Concat(places[at:], places[:at]), func(place int) *share {
		return &share{capacity: r.capacities[place], host: m.hosts[r.nodes[place].Node]}
	})
}
