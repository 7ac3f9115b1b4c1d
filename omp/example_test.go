package omp_test

import (
	"fmt"

	"gorun/omp"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// This gives two ranks their OpenMP variables, and respects the thread count that the user has set.
func ExampleAssign() {
	topology := &placement.Topology{HWThreads: []cpuset.CPU{0, 1, 2, 3}}
	plan, err := placement.Map(placement.Request{
		Nodes: []placement.Node{{Name: "node", Topology: topology, Allowed: topology.All()}},
		Apps:  []placement.App{{Ranks: 2}},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	env := []string{"OMP_NUM_THREADS=2"}
	preferences, err := omp.Parse(env)
	if err != nil {
		fmt.Println(err)
		return
	}
	settings, _ := omp.Assign(plan, []*omp.Preferences{preferences})
	for _, rank := range plan.Ranks {
		fmt.Println(settings[rank.ID].Apply(env))
	}
	// Output:
	// [OMP_PLACES={0},{1} OMP_NUM_THREADS=2 OMP_PROC_BIND=close KMP_INIT_AT_FORK=FALSE]
	// [OMP_PLACES={2},{3} OMP_NUM_THREADS=2 OMP_PROC_BIND=close KMP_INIT_AT_FORK=FALSE]
}
