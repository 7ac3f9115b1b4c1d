package placement_test

import (
	"slices"

	"pgregory.net/rapid"

	"gorun/placement"
	"gorun/placement/cpuset"
)

func drawIntelLayout(t *rapid.T, app *placement.App, nodes []placement.Node) {
	ids := rapid.SliceOfN(rapid.SampledFrom(slices.Collect(nodes[0].Topology.All().All())), 1, 6)
	someCPUs := rapid.Map(ids, func(ids []cpuset.CPU) cpuset.CPUs { return cpuset.Of(ids...) })
	layout := placement.IntelLayout{
		Cell:         rapid.SampledFrom(append([]placement.Level{"", ""}, levels...)).Draw(t, "cell"),
		Cells:        rapid.IntRange(0, 3).Draw(t, "cells"),
		Spacing:      placement.Spacing(rapid.IntRange(0, int(placement.Scatter)).Draw(t, "spacing")),
		FirstThreads: rarely(t, "first threads"),
		Threads:      seldom.Draw(t, "threads"),
	}
	if rarely(t, "only") {
		layout.Only = someCPUs.Draw(t, "only these")
	}
	if rarely(t, "except") {
		layout.Except = someCPUs.Draw(t, "except these")
	}
	if rarely(t, "list") {
		layout.List = rapid.SliceOfN(someCPUs, 1, 4).Draw(t, "domains")
	}
	app.Policy.Layout = layout
}
