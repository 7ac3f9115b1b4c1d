package placement

import (
	"math/bits"
	"sort"
)

// A tally says how much room a list of nodes has under one limit, and finds the nodes that have any, without going
// through the list. It is a segment tree: entry i covers entries 2i and 2i+1, and the nodes are the second half.
type tally []subtotal

// A subtotal covers the open nodes, which are those with room, in a stretch of the list.
type subtotal struct {
	room, slots int
	// beyond is one more than the most slots of an open node, or 0 if none is open.
	beyond int
}

func subtotalOf(c *capacity, limit rankLimit) subtotal {
	if room := c.room(limit); room > 0 {
		return subtotal{room, c.slots, c.slots + 1}
	}
	return subtotal{}
}

func newTally(nodes []capacity, limit rankLimit) tally {
	t := make(tally, 2<<bits.Len(uint(len(nodes)-1)))
	for place := range nodes {
		t[len(t)/2+place] = subtotalOf(&nodes[place], limit)
	}
	for i := len(t)/2 - 1; i > 0; i-- {
		t.addUp(i)
	}
	return t
}

func (t tally) addUp(i int) {
	a, b := t[2*i], t[2*i+1]
	t[i] = subtotal{a.room + b.room, a.slots + b.slots, max(a.beyond, b.beyond)}
}

func (t tally) set(place int, node subtotal) {
	i := len(t)/2 + place
	for t[i] = node; i > 1; i /= 2 {
		t.addUp(i / 2)
	}
}

func (t tally) total() subtotal { return t[1] }

// open returns up to count places of open nodes that have at least so many slots, going round from first.
func (t tally) open(first, count, slots int) (places []int) {
	from, to := first, len(t)/2
	var visit func(i, start, end int)
	visit = func(i, start, end int) {
		switch {
		case len(places) == count || t[i].beyond <= slots || end <= from || start >= to:
		case end-start == 1:
			places = append(places, start)
		default:
			visit(2*i, start, (start+end)/2)
			visit(2*i+1, (start+end)/2, end)
		}
	}
	visit(1, 0, len(t)/2)
	from, to = 0, first
	visit(1, 0, len(t)/2)
	return places
}

// largest returns places that include the count open nodes with the most slots. Ties go round from first.
func (t tally) largest(first, count int) []int {
	// Fewer than count nodes have this many slots. All of those are wanted, and then the first with one slot less.
	rare := sort.Search(t.total().beyond, func(slots int) bool { return len(t.open(first, count, slots)) < count })
	return append(t.open(first, count, rare), t.open(first, count, max(rare-1, 0))...)
}
