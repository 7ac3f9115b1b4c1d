package placement_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"gorun/placement"
)

func TestProgramsThatShareNodesArePlannedAsIfEachHadAListOfItsOwn(t *testing.T) {
	drawn, planned := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		request := drawManyPrograms(t)
		drawn++
		got, gotErr := placement.Map(request)
		want, wantErr := placement.Map(withOwnLists(request))
		if fmt.Sprint(gotErr) != fmt.Sprint(wantErr) {
			t.Fatalf("the error is %v, and with lists of their own %v", gotErr, wantErr)
		}
		if gotErr == nil {
			planned++
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("the plan is\n%+v\nand with lists of their own\n%+v", got, want)
		}
	})
	if !t.Failed() && planned < drawn/5 {
		t.Errorf("only %d of %d requests could be met, too few to show anything", planned, drawn)
	}
}

// withOwnLists keeps programs from sharing a roster.
func withOwnLists(request placement.Request) placement.Request {
	request.Apps = slices.Clone(request.Apps)
	var all []placement.NodeSlots
	for id := range placement.NodeID(len(request.Nodes)) {
		all = append(all, placement.NodeSlots{Node: id})
	}
	for i := range request.Apps {
		app := &request.Apps[i]
		if app.Nodes = slices.Clone(app.Nodes); app.Nodes == nil {
			app.Nodes = slices.Clone(all)
		}
	}
	return request
}

// drawManyPrograms has small programs of a few kinds, on more nodes than any of them can use.
func drawManyPrograms(t *rapid.T) placement.Request {
	request := placement.Request{Oversubscribe: rapid.Bool().Draw(t, "oversubscribe")}
	request.Nodes = rapid.SliceOfN(rapid.SampledFrom(drawCluster(t)), 6, 16).Draw(t, "cluster")
	for i := range request.Nodes {
		request.Nodes[i].Name = fmt.Sprint("n", i)
	}
	drawLayout := layouts[rapid.SampledFrom(slices.Sorted(maps.Keys(layouts))).Draw(t, "layout")]
	unit := units.Draw(t, "unit")
	kinds := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) placement.App {
		app := drawApp(t, 5, unit, drawLayout, request.Nodes)
		app.Policy.Rules.Start = placement.Start(rapid.IntRange(0, int(placement.WherePreviousBegan)).Draw(t, "start"))
		if rapid.Bool().Draw(t, "goes round") {
			app.Policy.Sharing, app.Policy.Order = placement.CycleNodes, placement.AcrossNodes
		}
		drawConfinement(t, &app, len(request.Nodes))
		drawGPUUse(t, &app.Policy)
		return app
	}), 1, 2).Draw(t, "kinds of program")
	request.Apps = rapid.SliceOfN(rapid.SampledFrom(kinds), 2, 8).Draw(t, "programs")
	return request
}
