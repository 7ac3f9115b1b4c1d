package placement_test

import (
	"fmt"
	"slices"

	"pgregory.net/rapid"

	"gorun/internal/testutil/testmachine"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// A layoutDrawer gives a program a layout that has a fair chance on the nodes.
type layoutDrawer func(*rapid.T, *placement.App, []placement.Node)

var (
	layouts = map[string]layoutDrawer{
		"balanced": drawBalanced, "round robin": drawRoundRobin, "slurm": drawSlurmLayout, "masks": drawMasks,
		"pins": drawPins, "intel": drawIntelLayout,
	}
	levels = []placement.Level{placement.Core, placement.Machine, placement.Package, placement.NUMA, placement.L3Cache,
		placement.L2Cache, placement.HWThread}
	units  = rapid.SampledFrom([]placement.Level{placement.Core, placement.HWThread})
	seldom = rapid.SampledFrom([]int{0, 0, 0, 0, 0, 1, 2, 3})
)

func rarely(t *rapid.T, label string) bool { return rapid.IntRange(0, 7).Draw(t, label) == 5 }

func drawApp(
	t *rapid.T, mostRanks int, unit placement.Level, drawLayout layoutDrawer, nodes []placement.Node,
) placement.App {
	app := placement.App{Ranks: rapid.IntRange(0, mostRanks).Draw(t, "ranks"), Policy: drawPolicy(t, unit)}
	if rarely(t, "sequence") {
		drawSequence(t, &app, nodes)
	}
	drawLayout(t, &app, nodes)
	return app
}

func requestsOf(drawLayout layoutDrawer) func(*rapid.T) placement.Request {
	return func(t *rapid.T) placement.Request {
		request := placement.Request{Nodes: drawNodes(t), Oversubscribe: rapid.Bool().Draw(t, "oversubscribe")}
		unit := units.Draw(t, "unit")
		for range rapid.IntRange(1, 2).Draw(t, "programs") {
			request.Apps = append(request.Apps, drawApp(t, 12, unit, drawLayout, request.Nodes))
		}
		if rarely(t, "select") {
			request.Select.Indexes = rapid.SliceOfN(rapid.SampledFrom([]cpuset.Index{0, 1, 2, 3}), 1, 6).Draw(t,
				"indexes")
			request.Select.Ordered = rapid.Bool().Draw(t, "ordered")
		}
		if rarely(t, "reserve") {
			request.Reserve = rapid.SampledFrom([]placement.Reservation{{Cores: 1}, {HWThreads: 1}, {Cores: 3},
				{HWThreads: 5}}).Draw(t, "reserved")
		}
		return request
	}
}

// drawNodes now and then repeats a node, since identical ones share one view.
func drawNodes(t *rapid.T) []placement.Node {
	nodes := make([]placement.Node, rapid.IntRange(1, 3).Draw(t, "nodes"))
	for i := range nodes {
		if i > 0 && rapid.Bool().Draw(t, "alike") {
			nodes[i] = nodes[i-1]
			nodes[i].Name = fmt.Sprint("n", i)
			continue
		}
		nodes[i] = testmachine.Irregular(t)
		nodes[i].Name, nodes[i].Slots = fmt.Sprint("n", i), rapid.SampledFrom([]int{0, 0, 1, 4, 40}).Draw(t, "slots")
		nodes[i].MaxSlots = 4 * seldom.Draw(t, "most slots")
	}
	return nodes
}

func drawPolicy(t *rapid.T, unit placement.Level) placement.Policy {
	policy := placement.Policy{
		Sharing:   placement.Sharing(rapid.IntRange(0, int(placement.CycleObjects)).Draw(t, "sharing")),
		Turn:      seldom.Draw(t, "turn"),
		PerNode:   seldom.Draw(t, "per node"),
		EveryNode: rapid.Bool().Draw(t, "every node"),
		Unit:      unit,
		BindTo:    rapid.SampledFrom(append([]placement.Level{""}, levels...)).Draw(t, "bind to"),
		Bind:      placement.BindMode(rapid.IntRange(0, int(placement.BindNever)).Draw(t, "bind")),
		Order:     placement.Order(rapid.IntRange(0, int(placement.AcrossAllObjects)).Draw(t, "order")),
	}
	if rarely(t, "rules") {
		policy.Rules = placement.SharingRules{
			Limit: placement.ShareLimit(rapid.IntRange(0, int(placement.PatternOnly)).Draw(t, "limit")),
			Start: placement.Start(rapid.IntRange(0, int(placement.WherePreviousBegan)).Draw(t, "start")),
		}
	}
	if rarely(t, "order by a level") {
		policy.OrderOver = rapid.SampledFrom(levels).Draw(t, "order over")
	}
	return policy
}

func drawSequence(t *rapid.T, app *placement.App, nodes []placement.Node) {
	app.Sequence = nil
	for range max(app.Ranks, 1) {
		app.Sequence = append(app.Sequence, placement.NodeID(rapid.IntRange(0, len(nodes)-1).Draw(t, "node")))
	}
}

func drawBalanced(t *rapid.T, app *placement.App, _ []placement.Node) {
	app.Policy.Layout = placement.Balanced{Threads: seldom.Draw(t, "threads")}
}

func drawRoundRobin(t *rapid.T, app *placement.App, _ []placement.Node) {
	app.Policy.Unit = units.Draw(t, "own unit")
	app.Policy.Layout = placement.RoundRobin{Over: rapid.SampledFrom(levels).Draw(t, "over"),
		PerObject: seldom.Draw(t, "per object"), CPUsPerRank: seldom.Draw(t, "width"),
		LeastUsed: rarely(t, "least used")}
}

func drawSlurmLayout(t *rapid.T, app *placement.App, _ []placement.Node) {
	app.Policy.Layout = placement.SlurmLayout{
		HWThreads:       rapid.IntRange(0, 4).Draw(t, "width"),
		Cycle:           placement.Cycle(rapid.IntRange(0, int(placement.WhenEmpty)).Draw(t, "cycle")),
		ThreadsPerCore:  seldom.Draw(t, "threads per core"),
		CoresPerPackage: seldom.Draw(t, "cores per package"),
		RanksPerCore:    seldom.Draw(t, "ranks per core"),
		RanksPerPackage: seldom.Draw(t, "ranks per package"),
		Shrink:          rapid.Bool().Draw(t, "shrink"),
		Spare:           placement.Spare(rapid.IntRange(0, int(placement.FillNode)).Draw(t, "spare")),
	}
}

func drawMasks(t *rapid.T, app *placement.App, nodes []placement.Node) {
	masks := placement.Masks{Threads: seldom.Draw(t, "threads")}
	cpus := rapid.SliceOfN(rapid.SampledFrom(slices.Collect(nodes[0].Allowed.All())), 1, 6)
	for _, mask := range rapid.SliceOfN(cpus, 1, 4).Draw(t, "masks") {
		masks.List = append(masks.List, cpuset.Of(mask...))
	}
	app.Policy.Layout = masks
}

func drawPins(t *rapid.T, app *placement.App, nodes []placement.Node) {
	drawSequence(t, app, nodes)
	locations := rapid.SampledFrom([]placement.Location{
		{In: placement.Machine, CPUs: []cpuset.Index{0}},
		{In: placement.Package},
		{In: placement.Machine},
		{In: placement.Package, CPUs: []cpuset.Index{0}},
		{In: placement.Machine, CPUs: []cpuset.Index{1, 0}},
		{In: placement.Package, Object: 1},
	})
	app.Policy.Layout = placement.Pins(rapid.SliceOfN(rapid.SliceOfN(locations, 1, 2), len(app.Sequence),
		len(app.Sequence)).Draw(t, "pins"))
}
