package placement

import (
	"maps"
	"testing"

	"pgregory.net/rapid"

	"gorun/internal/lists"
)

func TestOnlyCandidatesWouldGetRanks(t *testing.T) {
	small := rapid.IntRange(0, 6)
	capacities := rapid.Custom(func(t *rapid.T) capacity {
		return capacity{
			slots: small.Draw(t, "slots"), most: small.Draw(t, "most"), fit: small.Draw(t, "fit"), objects: 2,
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		app := App{Policy: Policy{
			Sharing: Sharing(rapid.IntRange(0, int(CycleObjects)).Draw(t, "sharing")), Turn: 1,
			EveryNode: rapid.Bool().Draw(t, "every node"),
			Bind:      rapid.SampledFrom([]BindMode{BindAlways, BindNever}).Draw(t, "bind"),
			Rules:     SharingRules{Limit: ShareLimit(rapid.IntRange(0, int(PatternOnly)).Draw(t, "limit"))},
		}}
		m := &mapper{request: Request{Apps: []App{app}, Oversubscribe: rapid.Bool().Draw(t, "oversubscribe")}}
		r, nodes := &roster{app: &app}, rapid.SliceOfN(capacities, 12, 40).Draw(t, "nodes")
		for id := range NodeID(len(nodes)) {
			m.hosts = append(m.hosts, &host{id: id})
		}
		r.reset(m.hosts)
		r.capacities = nodes
		first := rapid.IntRange(0, len(nodes)-1).Draw(t, "first")
		all := m.sharesAt(r, first, r.everyPlace())
		room := func(limit rankLimit) int { return lists.Sum(all, limit.of) }
		d := m.newDeal(0, rapid.IntRange(1, 11).Draw(t, "ranks"), room)
		if !m.distribute(0, all, d) {
			t.Skip("the ranks do not fit")
		}
		few, err := m.dealOut(0, r, first, d.ranks)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := ranksByNode(few), ranksByNode(all); !maps.Equal(got, want) {
			t.Fatalf("the nodes get %v, and if all are candidates %v", got, want)
		}
	})
}

func ranksByNode(shares []*share) map[NodeID]int {
	ranks := map[NodeID]int{}
	for _, s := range lists.Filter(shares, func(s *share) bool { return s.ranks > 0 }) {
		ranks[s.host.id] = s.ranks
	}
	return ranks
}
