package placement_test

import (
	"strings"
	"testing"

	"gorun/internal/testutil/testmachine"
	"gorun/placement"
)

func TestCheckFindsABrokenPlan(t *testing.T) {
	cpus := testmachine.CPUs
	for want, spoil := range map[string]func(*placement.Plan){
		"no ranks":                 func(p *placement.Plan) { p.Ranks = nil },
		"not all online":           func(p *placement.Plan) { p.Nodes[0].Allowed = cpus("0") },
		"out of order":             func(p *placement.Plan) { p.Ranks[1].LocalRank = 0 },
		"not a part of the usable": func(p *placement.Plan) { p.Ranks[0].Mask = cpus("0,99") },
		"not a part of its mask":   func(p *placement.Plan) { p.Ranks[0].Owned = cpus("3") },
		"it is unbound":            func(p *placement.Plan) { p.Ranks[0].Binding = placement.UnboundByShortage },
		"does not say so": func(p *placement.Plan) {
			p.Ranks[1].Mask, p.Ranks[1].Owned = p.Ranks[0].Mask, p.Ranks[0].Owned
		},
	} {
		plan, err := placement.Map(placement.Request{Nodes: []placement.Node{testmachine.Server(2, 2, 2)},
			Apps: []placement.App{{Ranks: 2}}})
		if err != nil {
			t.Fatal(err)
		}
		spoil(plan)
		if err := placement.Check(plan); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
