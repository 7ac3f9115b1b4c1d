package planner

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"gorun/internal/rank/program"
	"gorun/internal/testutil/testmachine"
	"gorun/placement"
)

// largeJobs each ask for work in proportion to the cores of a node.
var largeJobs = map[string]func(cores int) []placement.App{
	"balanced": func(cores int) []placement.App {
		return []placement.App{{Ranks: cores, Policy: placement.Policy{Layout: placement.Balanced{}}}}
	},
	"overloaded": func(cores int) []placement.App {
		layout := placement.RoundRobin{Over: placement.Core, PerObject: 2}
		policy := placement.Policy{Layout: layout, Bind: placement.BindOverloading}
		return []placement.App{{Ranks: 2 * cores, Policy: policy}}
	},
	"programs": func(cores int) []placement.App {
		app := placement.App{Ranks: 1, Policy: placement.Policy{Layout: placement.Balanced{}}}
		return slices.Repeat([]placement.App{app}, cores/2)
	},
}

func largeJob(name string, cores int) Input {
	apps := largeJobs[name](cores)
	nodes := []placement.Node{testmachine.Server(8, cores/8, 2)}
	return Input{
		Request:  placement.Request{Nodes: nodes, Apps: apps, Oversubscribe: true},
		Programs: slices.Repeat([]program.Program{{Args: []string{"app"}}}, len(apps)),
	}
}

// Allocations stand in for time, which a busy machine would make unreliable.
func allocationsOf(t *testing.T, job Input) uint64 {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if _, err := Plan(job); err != nil {
		t.Fatal(err)
	}
	runtime.ReadMemStats(&after)
	return after.Mallocs - before.Mallocs
}

func TestCostFollowsTheWork(t *testing.T) {
	for name := range largeJobs {
		small, large := allocationsOf(t, largeJob(name, 256)), allocationsOf(t, largeJob(name, 1024))
		if large > 6*small {
			t.Errorf("%s: four times the work takes %d allocations in place of %d", name, large, small)
		}
	}
}

func TestNodesThatAreUsedAlikeShareALayout(t *testing.T) {
	const kinds = 40
	node := testmachine.Server(1, kinds, 1)
	job := Input{Request: placement.Request{Apps: []placement.App{{}}}, Programs: []program.Program{{}}}
	for i := range 3 * kinds {
		node.Slots = 1 + i%kinds
		job.Request.Nodes = append(job.Request.Nodes, node)
	}
	layout, err := Plan(job)
	if err != nil {
		t.Fatal(err)
	}
	layouts, layoutOf := layout.ByNode()
	if len(layouts) != kinds {
		t.Errorf("%d kinds of node have %d layouts", kinds, len(layouts))
	}
	for _, rank := range layout.Plan.Ranks {
		if got := layouts[layoutOf[rank.Node]].Ranks[rank.LocalRank].Mask; got != rank.Mask {
			t.Fatalf("rank %d has the mask %s in its node's layout, and %s in the plan", rank.ID, got, rank.Mask)
		}
	}
}

func BenchmarkLargeNode(b *testing.B) {
	for name := range largeJobs {
		for _, cores := range []int{2048, 4096} {
			job := largeJob(name, cores)
			b.Run(fmt.Sprint(name, "/", cores), func(b *testing.B) {
				for b.Loop() {
					if _, err := Plan(job); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
