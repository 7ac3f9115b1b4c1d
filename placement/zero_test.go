package placement_test

import (
	"slices"
	"strings"
	"testing"

	"gorun/internal/testutil/testmachine"
	"gorun/placement"
	"gorun/placement/cpuset"
)

func mapOn(topology placement.Topology, policy placement.Policy) (*placement.Plan, error) {
	node := placement.Node{Name: "n", Topology: &topology, Allowed: testmachine.CPUs("0-1")}
	apps := []placement.App{{Ranks: 1, Policy: policy}}
	return placement.Map(placement.Request{Nodes: []placement.Node{node}, Apps: apps})
}

func TestMapRefusesAnInconsistentTopology(t *testing.T) {
	two := []cpuset.CPU{0, 1}
	for name, topology := range map[string]placement.Topology{
		"a negative CPU":       {HWThreads: []cpuset.CPU{-1}},
		"zero CPUs":            {HWThreads: make([]cpuset.CPU, 2)},
		"zero GPUs":            {HWThreads: two, GPUs: make([]placement.GPU, 2)},
		"zero cores":           {HWThreads: two, Cores: make([]cpuset.CPUs, 2)},
		"a negative NUMA node": {HWThreads: two, NUMANodes: []placement.NUMANode{{ID: -1}}},
	} {
		_, err := mapOn(topology, placement.Policy{GPUs: len(topology.GPUs)})
		if err == nil || !strings.Contains(err.Error(), "the topology of n") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestLayoutsOnATopologyWithoutCores(t *testing.T) {
	for _, c := range []struct {
		layout placement.Layout
		want   string // the mask, or nothing for an error
	}{
		{nil, "0-1"},
		{(*placement.Masks)(nil), "0-1"},
		{&placement.Balanced{Threads: 1}, "0"},
		{placement.SlurmLayout{Shrink: true}, "0"},
		{placement.RoundRobin{}, ""},
		{placement.Masks{}, ""},
		{placement.Pins{}, ""},
	} {
		got := ""
		plan, err := mapOn(placement.Topology{HWThreads: []cpuset.CPU{0, 1}}, placement.Policy{Layout: c.layout})
		if err == nil {
			got = plan.Ranks[0].Mask.String()
		}
		if got != c.want {
			t.Errorf("%#v: got %q and %v, want %q", c.layout, got, err, c.want)
		}
	}
}

func TestEmptyPlansAreInvalidAndClaimNothing(t *testing.T) {
	if placement.Check(nil) == nil {
		t.Error("a nil plan is valid")
	}
	for _, plan := range []placement.Plan{{}, {Nodes: make([]placement.PlannedNode, 1)},
		{Ranks: make([]placement.Rank, 1)}} {
		if placement.Check(&plan) == nil || placement.ConflictingJobs(&plan) != "" ||
			!slices.Equal(plan.Claims(), make([]cpuset.CPUs, len(plan.Nodes))) {
			t.Errorf("%+v is valid, or claims %v", plan, plan.Claims())
		}
	}
}
