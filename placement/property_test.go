package placement_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gorun/internal/testutil/testmachine"
	"gorun/omp"
	"gorun/placement"
	"gorun/placement/cpuset"
)

func TestMain(m *testing.M) { testmachine.Main(m) }

// A property is something that is true of every plan.
type property func(*rapid.T, placement.Request, *placement.Plan)

func TestEveryLayoutGivesValidPlans(t *testing.T) {
	for name, layout := range layouts {
		t.Run(name, func(t *testing.T) {
			forEveryPlan(t, requestsOf(layout),
				masksStayInsideWhatIsAllowedAndSelected, theReserveIsAsLargeAsAsked, everyRankAskedForIsPlaced,
				nodesKeepToTheirLimits,
				ownedPartsAreUnshared, placesAreInsideTheMaskAndUnshared, theSameRequestGivesTheSamePlan,
				numberingMovesNoRank)
		})
	}
}

// forEveryPlan draws requests, and checks those that can be met.
func forEveryPlan(t *testing.T, drawRequest func(*rapid.T) placement.Request, properties ...property) {
	t.Helper()
	drawn, planned := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		request := drawRequest(t)
		drawn++
		plan, err := placement.Map(request)
		if err != nil {
			wantRefusal(t, err)
			return
		}
		planned++
		for _, check := range properties {
			check(t, request, plan)
		}
	})
	if !t.Failed() && planned < drawn/4 {
		t.Errorf("only %d of %d requests could be met, too few to show anything", planned, drawn)
	}
}

func masksStayInsideWhatIsAllowedAndSelected(t *rapid.T, request placement.Request, plan *placement.Plan) {
	for _, rank := range plan.Ranks {
		usable, selected := plan.Nodes[rank.Node].Usable, selectedOn(request.Nodes[rank.Node], request)
		if rank.Mask.Empty() || !rank.Mask.Within(usable) || !usable.Within(selected) {
			t.Fatalf("rank %d has mask %q, of the usable %s and the selected %s", rank.ID, rank.Mask, usable, selected)
		}
	}
}

func selectedOn(node placement.Node, request placement.Request) cpuset.CPUs {
	if len(request.Select.Indexes) == 0 {
		return node.Allowed
	}
	var selected cpuset.CPUs
	units := node.Topology.Objects(request.Apps[0].Policy.Unit, node.Allowed)
	for _, index := range request.Select.Indexes {
		selected = selected.Union(units[index])
	}
	return selected
}

func theReserveIsAsLargeAsAsked(t *rapid.T, request placement.Request, plan *placement.Plan) {
	level, want := placement.HWThread, request.Reserve.HWThreads
	if request.Reserve.Cores > 0 {
		level, want = placement.Core, request.Reserve.Cores
	}
	for i, node := range plan.Nodes {
		before := node.Topology.Objects(level, selectedOn(request.Nodes[i], request))
		if after := node.Topology.Objects(level, node.Usable); len(before)-len(after) != want {
			t.Fatalf("%+v leaves %v of %v", request.Reserve, after, before)
		}
	}
}

func nodesKeepToTheirLimits(t *rapid.T, request placement.Request, plan *placement.Plan) {
	counts, first := map[[2]int]int{}, map[placement.AppID]placement.RankID{}
	for _, rank := range plan.Ranks {
		node, app := request.Nodes[rank.Node], request.Apps[rank.App]
		if node.MaxSlots > 0 && rank.LocalRank >= node.MaxSlots ||
			node.Slots > 0 && !request.Oversubscribe && rank.LocalRank >= node.Slots {
			t.Fatalf("%s has %d slots, %d at most, and local rank %d", node.Name, node.Slots, node.MaxSlots,
				rank.LocalRank)
		}
		key := [2]int{int(rank.App), int(rank.Node)}
		counts[key]++
		if app.Policy.PerNode > 0 && counts[key] > app.Policy.PerNode {
			t.Fatalf("%s has more than %d ranks of program %d", node.Name, app.Policy.PerNode, rank.App)
		}
		if _, seen := first[rank.App]; !seen {
			first[rank.App] = rank.ID
		}
		if len(app.Sequence) > 0 && app.Sequence[rank.ID-first[rank.App]] != rank.Node {
			t.Fatalf("rank %d is on node %d, against the sequence %v", rank.ID, rank.Node, app.Sequence)
		}
	}
}

func ownedPartsAreUnshared(t *rapid.T, _ placement.Request, plan *placement.Plan) {
	said := says(plan, "more than one rank")
	if !said && overlap(plan, func(r placement.Rank) cpuset.CPUs { return r.Owned }) ||
		said && !overlap(plan, func(r placement.Rank) cpuset.CPUs { return r.Mask }) {
		t.Fatalf("the advice is %q, and the ranks are %+v", plan.Advice, plan.Ranks)
	}
}

func overlap(plan *placement.Plan, cpus func(placement.Rank) cpuset.CPUs) bool {
	seen := make([]cpuset.CPUs, len(plan.Nodes))
	for _, rank := range plan.Ranks {
		if cpus(rank).Overlaps(seen[rank.Node]) {
			return true
		}
		seen[rank.Node] = seen[rank.Node].Union(cpus(rank))
	}
	return false
}

// says reports whether some words are in a plan's warnings or advice.
func says(plan *placement.Plan, words string) bool {
	return strings.Contains(strings.Join(slices.Concat(plan.Warnings, plan.Advice), "\n"), words)
}

func numberingMovesNoRank(t *rapid.T, request placement.Request, plan *placement.Plan) {
	resumesRound := func(app placement.App) bool {
		return app.Policy.Sharing == placement.CycleNodes && app.Policy.Order == placement.AcrossNodes
	}
	if slices.ContainsFunc(request.Apps[1:], resumesRound) {
		return // such a program's order also says at which node it starts
	}
	request.Apps = slices.Clone(request.Apps)
	for i := range request.Apps {
		request.Apps[i].Policy.Order = placement.AsPlaced
	}
	asPlaced, err := placement.Map(request)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := sortedMasks(plan), sortedMasks(asPlaced); !slices.Equal(got, want) {
		t.Fatalf("the masks are %q, but %q when numbered as placed", got, want)
	}
}

func sortedMasks(plan *placement.Plan) []string {
	var masks []string
	for _, rank := range plan.Ranks {
		masks = append(masks, fmt.Sprint(rank.App, rank.Node, rank.Mask))
	}
	slices.Sort(masks)
	return masks
}

func everyRankAskedForIsPlaced(t *rapid.T, request placement.Request, plan *placement.Plan) {
	counts := make([]int, len(request.Apps))
	for _, rank := range plan.Ranks {
		counts[rank.App]++
		mode := request.Apps[rank.App].Policy.Bind
		if rank.Binding == placement.UnboundByShortage && (mode != placement.BindIfRoom || len(plan.Advice) == 0) {
			t.Fatalf("rank %d is unbound against its policy, or in silence", rank.ID)
		}
	}
	for i, app := range request.Apps {
		if counts[i] == 0 || app.Ranks > 0 && counts[i] != app.Ranks {
			t.Fatalf("program %d asked for %d ranks and has %d", i, app.Ranks, counts[i])
		}
	}
}

func placesAreInsideTheMaskAndUnshared(t *rapid.T, request placement.Request, plan *placement.Plan) {
	environ := []string{
		"OMP_NUM_THREADS=" + rapid.SampledFrom([]string{"", "1", "2", "3", "7"}).Draw(t, "threads"),
		"OMP_PLACES=" + rapid.SampledFrom([]string{"", "threads", "cores", "ll_caches", "numa_domains",
			"sockets"}).Draw(t, "places"),
	}
	preferences := make([]*omp.Preferences, len(request.Apps))
	for i := range preferences {
		var err error
		if preferences[i], err = omp.Parse(environ); err != nil {
			t.Fatal(err)
		}
	}
	settings, _ := omp.Assign(plan, preferences)
	used := make([]cpuset.CPUs, len(plan.Nodes))
	for _, rank := range plan.Ranks {
		places := cpuset.Join(settings[rank.ID].Places...)
		if places.Empty() != (rank.Binding != placement.Bound) || !places.Within(rank.Mask) {
			t.Fatalf("rank %d has mask %s and places on %q", rank.ID, rank.Mask, places)
		}
		if places.Overlaps(used[rank.Node]) && !says(plan, "more than one rank") {
			t.Fatalf("rank %d shares a place on %s, and the advice is %q", rank.ID, places, plan.Advice)
		}
		used[rank.Node] = used[rank.Node].Union(places)
	}
}

func theSameRequestGivesTheSamePlan(t *rapid.T, request placement.Request, plan *placement.Plan) {
	if again, err := placement.Map(request); err != nil || !reflect.DeepEqual(plan, again) {
		t.Fatalf("first %v, then %v, %v", plan, again, err)
	}
}

func TestTheCapacityThatAShortageReportsCanBeUsed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Masks and pins can name CPUs that a node lacks, whatever the count.
		layout := rapid.SampledFrom([]string{"balanced", "round robin", "slurm"}).Draw(t, "layout")
		request := requestsOf(layouts[layout])(t)
		_, err := placement.Map(request)
		shortage, ok := errors.AsType[*placement.ShortageError](err)
		if !ok || shortage.Room == 0 {
			return
		}
		request.Apps = request.Apps[:shortage.App+1]
		request.Apps[shortage.App].Ranks = shortage.Room
		if _, err := placement.Map(request); err != nil || shortage.Room >= shortage.Ranks {
			t.Fatalf("after %q, %d ranks give %v", shortage, shortage.Room, err)
		}
	})
}
