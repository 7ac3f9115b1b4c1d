package plan

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"gorun/placement/cpuset"
)

func TestOddMachinesGiveSoundPlans(t *testing.T) {
	for name, machine := range map[string][]string{
		"one core":              {"--topology", "core:1 pu:1"},
		"no packages":           {"--topology", "core:7 pu:2"},
		"no cores":              {"--topology", "package:2 pu:5"},
		"prime counts":          {"--topology", "package:3 l3:5 core:2 pu:3"},
		"cache over NUMA nodes": {"--topology", "package:2 l3:1 numa:3 core:3 pu:2"},
		"NUMA over packages":    {"--topology", "numa:2 package:3 core:3 pu:4"},
		"ragged mask":           {"--topology", "package:2 numa:2 l3:2 core:3 pu:2", "--allowed", "1-8,13,17-30,47"},
	} {
		t.Run(name, func(t *testing.T) { checkEveryRankCount(t, machine...) })
	}
}

// GORUN_TEST_TOPOLOGIES names a directory of hwloc XML files, such as a centre's own.
func TestRecordedMachinesGiveSoundPlans(t *testing.T) {
	directory := os.Getenv("GORUN_TEST_TOPOLOGIES")
	if directory == "" {
		t.Skip("GORUN_TEST_TOPOLOGIES names no directory of hwloc XML files")
	}
	files, _ := filepath.Glob(filepath.Join(directory, "*.xml"))
	if len(files) == 0 {
		t.Fatalf("%s has no XML files", directory)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) { checkEveryRankCount(t, "--topology", file) })
	}
}

// checkEveryRankCount plans from one rank up to one per core, in each dialect.
func checkEveryRankCount(t *testing.T, machine ...string) {
	t.Helper()
	perCore := planOf(t, nil, machine...).Ranks
	var usable cpuset.CPUs
	for _, rank := range perCore {
		usable = usable.Union(rank.CPUs)
	}
	for ranks := 1; ranks <= len(perCore); ranks++ {
		for _, policy := range [][]string{
			nil, {"--map-by", "core"}, {"--map-by", "core", "--bind-to", "numa"}, {"--cpu-bind", "cores"},
		} {
			args := slices.Concat(machine, policy, []string{"-np", strconv.Itoa(ranks)})
			plan := planOf(t, nil, args...)
			plan.checkSound(t, ranks, usable)
			var owned cpuset.CPUs
			for i, rank := range plan.Ranks {
				if rank.Owned.Overlaps(owned) {
					t.Errorf("rank %d shares %s, though there is a core for each", i, rank.Owned)
				}
				owned = owned.Union(rank.Owned)
			}
			if policy == nil && owned != usable && len(plan.Advice) == 0 {
				t.Errorf("%s are idle in silence", usable.Minus(owned))
			}
			if t.Failed() {
				t.Fatalf("in the plan for %q", args)
			}
		}
	}
}
