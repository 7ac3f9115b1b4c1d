package placement_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"gorun/internal/testutil/testmachine"
	"gorun/placement"
	"gorun/placement/cpuset"
)

func drawAnyRequest(t *rapid.T) placement.Request {
	return requestsOf(layouts[rapid.SampledFrom(slices.Sorted(maps.Keys(layouts))).Draw(t, "layout")])(t)
}

// drawCores returns a run of a node's cores.
func drawCores(t *rapid.T, topology *placement.Topology) cpuset.CPUs {
	first := rapid.IntRange(0, len(topology.Cores)-1).Draw(t, "first core")
	return cpuset.Join(topology.Cores[first:rapid.IntRange(first+1, len(topology.Cores)).Draw(t, "end")]...)
}

func TestGPUsAreSharedOnlyWithPermissionAndNotice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		request := drawAnyRequest(t)
		for i := range request.Nodes {
			topology := *request.Nodes[i].Topology
			for id := range cpuset.GPU(rapid.IntRange(0, 8).Draw(t, "GPUs")) {
				topology.GPUs = append(topology.GPUs, placement.GPU{ID: 2 * id, CPUs: drawCores(t, &topology)})
			}
			request.Nodes[i].Topology = &topology
		}
		for i := range request.Apps {
			request.Apps[i].Policy.GPUs = rapid.IntRange(0, 2).Draw(t, "GPUs each")
		}
		plan, err := placement.Map(request)
		if err != nil {
			wantRefusal(t, err)
			return
		}
		taken := make([]cpuset.GPUs, len(plan.Nodes))
		for _, rank := range plan.Ranks {
			shared := rank.GPUs.Overlaps(taken[rank.Node])
			if rank.GPUs.Len() != request.Apps[rank.App].Policy.GPUs ||
				shared && (!request.Oversubscribe || !says(plan, "share them")) {
				t.Fatalf("rank %d has the GPUs %s, after %s", rank.ID, rank.GPUs, taken[rank.Node])
			}
			taken[rank.Node] = taken[rank.Node].Union(rank.GPUs)
			for _, gpu := range plan.Nodes[rank.Node].Topology.GPUs {
				if rank.GPUs.Has(gpu.ID) && rank.Binding == placement.Bound && !gpu.CPUs.Overlaps(rank.Owned) &&
					!says(plan, "local to none") {
					t.Fatalf("rank %d is far from GPU %d, in silence", rank.ID, gpu.ID)
				}
			}
		}
	})
}

func TestGPUsOfOneNUMANodeAreNeighbours(t *testing.T) {
	node := testmachine.Server(1, 8, 1)
	topology := *node.Topology
	topology.NUMANodes = []placement.NUMANode{{ID: 0, CPUs: testmachine.CPUs("0-3")},
		{ID: 1, CPUs: testmachine.CPUs("4-7")}}
	for id, cpus := range []string{"4-5", "6-7", "0-1", "2-3"} {
		topology.GPUs = append(topology.GPUs, placement.GPU{ID: cpuset.GPU(id), CPUs: testmachine.CPUs(cpus)})
	}
	node.Topology = &topology
	for want, apps := range map[string][]placement.App{
		"2@0 3@1": {{Ranks: 2,
			Policy: placement.Policy{Layout: placement.RoundRobin{Over: placement.Core, CPUsPerRank: 1}, GPUs: 1}}},
		"0@4-7 2@0-3":   {{Ranks: 2, Policy: placement.Policy{GPUs: 1}}},
		"0@4-7 2-3@0-3": {{Ranks: 1, Policy: placement.Policy{GPUs: 1}}, {Ranks: 1, Policy: placement.Policy{GPUs: 2}}},
	} {
		plan, err := placement.Map(placement.Request{Nodes: []placement.Node{node}, Apps: apps})
		if err != nil {
			t.Fatal(err)
		}
		a, b := plan.Ranks[0], plan.Ranks[1]
		if got := fmt.Sprintf("%s@%s %s@%s", a.GPUs, a.Owned, b.GPUs, b.Owned); got != want {
			t.Errorf("the ranks have %s, want %s", got, want)
		}
	}
}

func TestLeasesMoveRanksAndNeverShrinkThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		request := drawAnyRequest(t)
		alone, err := placement.Map(request)
		if err != nil {
			return
		}
		for i, node := range request.Nodes {
			request.Nodes[i].Leases = []placement.Lease{{CPUs: drawCores(t, node.Topology), PID: 4242}}
		}
		plan, err := placement.Map(request)
		if err != nil || len(plan.Ranks) != len(alone.Ranks) {
			t.Fatalf("alone it has %d ranks, and now: %v", len(alone.Ranks), err)
		}
		if plan.Contended != "" {
			if !says(plan, "4242") {
				t.Fatalf("no advice names the other job: %q", plan.Advice)
			}
			return
		}
		for i, rank := range plan.Ranks {
			node := plan.Nodes[rank.Node]
			if rank.Owned.Overlaps(node.Leases[0].CPUs) || rank.Node != alone.Ranks[i].Node ||
				len(node.Topology.Objects(rank.Unit, rank.Owned)) <
					len(node.Topology.Objects(rank.Unit, alone.Ranks[i].Owned)) {
				t.Fatalf("rank %d owns %s beside a lease of %s, and alone %s", i, rank.Owned, node.Leases[0].CPUs,
					alone.Ranks[i].Owned)
			}
		}
	})
}

func TestQuotas(t *testing.T) {
	for _, c := range []struct {
		quota   float64
		app     placement.App
		threads []int
		advice  string
	}{
		{5.5, placement.App{Ranks: 2}, []int{3, 2}, "unbound"},
		{3, placement.App{}, []int{1, 1, 1}, "unbound"},
		{0.5, placement.App{Ranks: 2}, []int{1, 1}, "exceed"},
		{4, placement.App{Policy: placement.Policy{Layout: placement.Balanced{Threads: 2}}}, []int{2, 2}, "unbound"},
		{2, placement.App{Ranks: 2, Policy: placement.Policy{Layout: placement.RoundRobin{Over: placement.Package,
			CPUsPerRank: 2}}}, nil, "exceed"},
	} {
		node := testmachine.Server(2, 4, 2)
		node.CPUQuota = c.quota
		plan, err := placement.Map(placement.Request{Nodes: []placement.Node{node}, Apps: []placement.App{c.app}})
		if err != nil {
			t.Fatal(err)
		}
		var threads []int
		for _, rank := range plan.Ranks {
			if rank.Binding == placement.UnboundByShortage {
				threads = append(threads, rank.Threads)
			}
		}
		if !slices.Equal(threads, c.threads) || !says(plan, c.advice) {
			t.Errorf("%+v: unbound ranks have %v threads, with the advice %q", c, threads, plan.Advice)
		}
	}
}

func wantRefusal(t *rapid.T, err error) {
	if errors.Is(err, placement.ErrInvalidPlan) {
		t.Fatal(err)
	}
}
