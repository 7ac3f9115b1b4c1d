package placement

import (
	"cmp"
	"fmt"
	"slices"

	"gorun/internal/lists"
)

// A roster is a list of nodes, sorted into classes by their capacity under one policy. Programs with the same list and
// policy share a roster, so that each pays for the few nodes that it can get, and not for the whole list.
type roster struct {
	// app is the first of the programs, and users counts those that have yet to be placed.
	app   *App
	users int

	nodes []NodeSlots
	// places finds a node in nodes. capacities is indexed by place, and classes holds places in ascending order.
	places     map[NodeID]int
	capacities []capacity
	classes    map[capacity][]int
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
		for _, place := range stale {
			r.leaveClass(place)
		}
	} else {
		stale = r.reset(m.hosts)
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
	for _, place := range stale {
		c := r.capacities[place]
		at, _ := slices.BinarySearch(r.classes[c], place)
		r.classes[c] = slices.Insert(r.classes[c], at, place)
	}
	return nil
}

// reset lists the nodes without their capacities, and returns all their places.
func (r *roster) reset(hosts []*host) (places []int) {
	if r.nodes = r.app.Nodes; len(r.nodes) == 0 {
		r.nodes = lists.Map(hosts, func(h *host) NodeSlots { return NodeSlots{Node: h.id} })
	}
	r.places, r.classes = make(map[NodeID]int, len(r.nodes)), map[capacity][]int{}
	r.capacities = make([]capacity, len(r.nodes))
	for place, node := range r.nodes {
		r.places[node.Node], places = place, append(places, place)
	}
	return places
}

func (r *roster) leaveClass(place int) {
	c := r.capacities[place]
	at, _ := slices.BinarySearch(r.classes[c], place)
	if r.classes[c] = slices.Delete(r.classes[c], at, at+1); len(r.classes[c]) == 0 {
		delete(r.classes, c)
	}
}

// release frees the roster once its last program has been placed.
func (r *roster) release() {
	if r.users--; r.users == 0 {
		*r = roster{}
	}
}

// candidates returns an empty share for each node that could get one of so many ranks, going round from the place
// first. Every way of sharing prefers the earlier of two nodes with the same capacity, so only the first few of each
// class are candidates. One more share, which gets no rank, stands for the rest of the class.
func (m *mapper) candidates(r *roster, first, ranks int) (shares []*share) {
	for _, class := range r.classes {
		start, _ := slices.BinarySearch(class, first)
		count := min(ranks+1, len(class))
		for i := range count {
			shares = append(shares, m.shareAt(r, class[(start+i)%len(class)]))
		}
		shares[len(shares)-1].others = len(class) - count
	}
	return r.inOrder(shares, first)
}

// named is like candidates, for the nodes of a sequence. It leaves out those that are not on the roster.
func (m *mapper) named(r *roster, first int, sequence []NodeID) (shares []*share) {
	seen := map[NodeID]bool{}
	for _, node := range sequence {
		if place, listed := r.places[node]; listed && !seen[node] {
			seen[node], shares = true, append(shares, m.shareAt(r, place))
		}
	}
	return r.inOrder(shares, first)
}

func (m *mapper) shareAt(r *roster, place int) *share {
	return &share{capacity: r.capacities[place], host: m.hosts[r.nodes[place].Node], place: place}
}

func (r *roster) inOrder(shares []*share, first int) []*share {
	turn := func(s *share) int { return (s.place - first + len(r.nodes)) % len(r.nodes) }
	slices.SortFunc(shares, func(a, b *share) int { return turn(a) - turn(b) })
	return shares
}
