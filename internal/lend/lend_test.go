package lend

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gorun/internal/lists"
	"gorun/internal/sys/environ"
	"gorun/internal/testutil/testmachine"
	"gorun/omp"
	"gorun/placement"
	"gorun/placement/cpuset"
)

func TestMain(m *testing.M) { testmachine.Main(m) }

func sets(text string) []cpuset.CPUs { return lists.Map(strings.Fields(text), testmachine.CPUs) }

// planOf returns a plan that has, on each of some nodes, a bound rank for each of the sets.
func planOf(node placement.Node, ownedByNode ...[]cpuset.CPUs) *placement.Plan {
	plan := &placement.Plan{}
	for id, owned := range ownedByNode {
		plan.Nodes = append(plan.Nodes, placement.PlannedNode{Node: node, Usable: node.Allowed})
		for local, cpus := range owned {
			plan.Ranks = append(plan.Ranks, placement.Rank{
				ID: placement.RankID(len(plan.Ranks)), Node: placement.NodeID(id), LocalRank: local,
				Mask: cpus, Owned: cpus, Unit: placement.Core,
			})
		}
	}
	return plan
}

func TestGroups(t *testing.T) {
	for _, c := range []struct{ name, l3, l2, numa, owned, want string }{
		{name: "five divide evenly", owned: "0 1 2 3 4", want: "[[0 1 2] [3 4]]"},
		{name: "eight", owned: "0 1 2 3 4 5 6 7", want: "[[0 1 2 3] [4 5 6 7]]"},
		{name: "neighbours in the hardware", owned: "0 4 1 5 2 6", want: "[[0 2 4] [1 3 5]]"},
		{name: "never across packages", owned: "6 7 8", want: "[[0 1]]"},
		{name: "a rank in two packages", owned: "4 5 7-8", want: "[[0 1]]"},
		{name: "shared CPUs", owned: "0-1 1-2 3 4", want: "[[2 3]]"},
		{name: "caches first", l3: "0-1 2-3 4-7 8-15", owned: "0 1 2 3", want: "[[0 1] [2 3]]"},
		{name: "then the NUMA node", l3: "0-1 2-3 4-7 8-15", owned: "0-1 2 3 4-7", want: "[[1 2] [0 3]]"},
		{name: "wider than a cache", l3: "0-1 2-3 4-5 6-7 8-15", owned: "0-3 4-7", want: "[[0 1]]"},
		{name: "the last cache", l2: "0-1 2-3", owned: "0 1 2 3", want: "[[0 1] [2 3]]"},
		{name: "a cache over two NUMA nodes", numa: "0-3 4-7 8-15", owned: "2 3 4 5", want: "[[0 1] [2 3]]"},
		{name: "never across NUMA nodes", numa: "0-3 4-7 8-15", owned: "0-3 4-7", want: "[]"},
		{name: "one NUMA node over two packages", numa: "0-15", owned: "7 8", want: "[]"},
	} {
		node := testmachine.Server(2, 8, 1)
		if c.l3+c.l2 != "" {
			node.Topology.L3Caches, node.Topology.L2Caches = sets(c.l3), sets(c.l2)
		}
		if c.numa != "" {
			node.Topology.NUMANodes = nil
			for id, cpus := range sets(c.numa) {
				node.Topology.NUMANodes = append(node.Topology.NUMANodes,
					placement.NUMANode{ID: cpuset.NUMANode(id), CPUs: cpus})
			}
		}
		if got := fmt.Sprint(Groups(planOf(node, sets(c.owned)))); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestEachNodeHasItsOwnGroups(t *testing.T) {
	plan := planOf(testmachine.Server(2, 2, 1), sets("0 1"), sets("0 1"), sets("0 2"), sets("0 1"), sets("0 1"))
	plan.Nodes[3].Oversubscribed = true
	if got, want := fmt.Sprint(Groups(plan)), "[[0 1] [2 3] [8 9]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func drawPlan(t *rapid.T) *placement.Plan {
	node := testmachine.Irregular(t)
	if rapid.Bool().Draw(t, "regular") {
		node = testmachine.Server(rapid.IntRange(1, 3).Draw(t, "packages"), rapid.IntRange(1, 13).Draw(t, "cores"), 2)
	}
	node.Name = "n"
	policy := placement.Policy{
		Unit:   rapid.SampledFrom([]placement.Level{placement.Core, placement.HWThread}).Draw(t, "unit"),
		Layout: placement.Balanced{},
	}
	plan, err := placement.Map(placement.Request{
		Nodes: []placement.Node{node}, Oversubscribe: true,
		Apps: []placement.App{{Ranks: rapid.IntRange(1, node.Allowed.Len()).Draw(t, "ranks"), Policy: policy}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestAnyPlanLendsOnlyAmongNeighbours(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plan := drawPlan(t)
		groups, before := Groups(plan), slices.Clone(plan.Ranks)
		plain, _ := omp.Assign(plan, nil)
		warnings := Arrange(plan, []Program{{OpenMP: &omp.Preferences{}}})
		lent, _ := omp.Assign(plan, nil)

		for _, group := range groups {
			all := cpuset.Join(lists.Map(group, func(id placement.RankID) cpuset.CPUs { return before[id].Owned })...)
			topology := plan.Nodes[0].Topology
			if len(group) < 2 || len(group) > MostRanks ||
				len(topology.Objects(placement.NUMA, all)) > 1 || len(topology.Objects(placement.Package, all)) > 1 {
				t.Fatalf("the group %v has the CPUs %s", group, all)
			}
			for seat, id := range group {
				want := &before[id]
				if !want.Borrowable.Empty() {
					t.Fatalf("rank %d is in two groups", id)
				}
				want.Borrowable, want.Seat = all.Minus(want.Owned), seat
				plain[id].Places = slices.Repeat(plain[id].Places, 2)
			}
		}
		if !slices.Equal(plan.Ranks, before) {
			t.Fatalf("got %+v, want %+v", plan.Ranks, before)
		}
		for id := range lent {
			if !slices.Equal(lent[id].Places, plain[id].Places) {
				t.Fatalf("rank %d has the places %v, want %v", id, lent[id].Places, plain[id].Places)
			}
		}
		inGroups := lists.Sum(groups, func(group []placement.RankID) int { return len(group) })
		if (inGroups == len(plan.Ranks)) != (len(warnings) == 0) {
			t.Fatalf("the groups are %v, and the warnings %q", groups, warnings)
		}
	})
}

func TestOnlyWhatSpinsIsOverridden(t *testing.T) {
	const count = "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT"
	spinning := strings.Fields("OMP_WAIT_POLICY=ACTIVE GOMP_SPINCOUNT=infinite OMPI_MCA_mpi_yield_when_idle=false")
	users := append([]string{"KMP_BLOCKTIME=0", "KMP_LIBRARY=throughput", count + "=99"}, spinning...)
	if got := askedSpinning(users); !slices.Equal(got, spinning) {
		t.Errorf("got %q, want %q", got, spinning)
	}
	want := environ.Set(yielding, "OMP_WAIT_POLICY=passive", count+"=99")
	if got := Waiting(users); len(environ.Changes(want, got)) > 0 {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestASeatNamesEachPlaceOnce(t *testing.T) {
	got := Seat{Number: 2, Group: testmachine.CPUs("4-7,16-19"), Places: sets("6,18 7,19 6,18")}.Describe(nil, "/job")
	want := []string{
		"BLIS_NUM_THREADS=2", "GORUN_LEND_FILE=/job/lend-4", "GORUN_LEND_SEAT=2", "GORUN_LEND_PLACES=6,18:7,19",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
