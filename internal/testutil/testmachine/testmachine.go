// Package testmachine makes topologies for the tests of the pure packages.
package testmachine

import (
	"flag"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"gorun/placement"
	"gorun/placement/cpuset"
)

// Main runs a package's tests with the property tests seeded. -rapid.seed picks another seed.
func Main(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// CPUs reads a set that a test wrote.
func CPUs(list string) cpuset.CPUs {
	set, err := cpuset.Parse[cpuset.CPU](list)
	if err != nil {
		panic(err)
	}
	return set
}

// Server returns a node with a NUMA node and an L3 cache per package, numbered
// as most x86 servers are: the first thread of every core, then the second.
func Server(packages, cores, threads int) placement.Node {
	t := &placement.Topology{}
	for p := range packages {
		for c := range cores {
			first := len(t.HWThreads)
			for thread := range threads {
				t.HWThreads = append(t.HWThreads, cpuset.CPU((thread*packages+p)*cores+c))
			}
			t.Cores = append(t.Cores, cpuset.Of(t.HWThreads[first:]...))
		}
		pkg := cpuset.Join(t.Cores[p*cores:]...)
		t.Packages, t.L3Caches = append(t.Packages, pkg), append(t.L3Caches, pkg)
		t.NUMANodes = append(t.NUMANodes, placement.NUMANode{ID: cpuset.NUMANode(p), CPUs: pkg})
	}
	return placement.Node{Name: "localhost", Topology: t, Allowed: t.All()}
}

// Irregular draws a node with unequal cores, sparse and shuffled ids, levels
// that may be missing or cut across each other, and a mask with holes.
func Irregular(t *rapid.T) placement.Node {
	sizes := rapid.SliceOfN(rapid.SampledFrom([]int{2, 1, 4}), 1, 16).Draw(t, "threads per core")
	if rapid.Bool().Draw(t, "equal cores") {
		sizes = slices.Repeat(sizes[:1], len(sizes))
	}
	topology := &placement.Topology{}
	ids := rapid.SliceOfNDistinct(rapid.IntRange(0, 2047), 64, 64, rapid.ID).Draw(t, "ids")
	for _, size := range sizes {
		core := make([]cpuset.CPU, size)
		for i := range core {
			core[i], ids = cpuset.CPU(ids[0]), ids[1:]
		}
		slices.Sort(core)
		topology.HWThreads = append(topology.HWThreads, core...)
		topology.Cores = append(topology.Cores, cpuset.Of(core...))
	}
	topology.Packages, topology.L2Caches = groups(t, topology), groups(t, topology)
	topology.L3Caches = groups(t, topology)
	for i, cpus := range append(groups(t, topology), cpuset.CPUs{}) {
		topology.NUMANodes = append(topology.NUMANodes, placement.NUMANode{ID: cpuset.NUMANode(8 * i), CPUs: cpus})
	}
	node := placement.Node{Topology: topology, Allowed: topology.All()}
	if rapid.Bool().Draw(t, "masked") {
		node.Allowed = cpuset.Of(rapid.SliceOfN(rapid.SampledFrom(topology.HWThreads), 1, 64).Draw(t, "mask")...)
	}
	return node
}

// groups cuts the cores into runs of neighbours, to be the objects of a level, and now and then leaves a run out.
func groups(t *rapid.T, topology *placement.Topology) []cpuset.CPUs {
	var groups []cpuset.CPUs
	for cores := topology.Cores; len(cores) > 0; {
		size := rapid.IntRange(1, len(cores)).Draw(t, "group size")
		if rapid.IntRange(0, 15).Draw(t, "gap") != 7 {
			groups = append(groups, cpuset.Join(cores[:size]...))
		}
		cores = cores[size:]
	}
	return groups
}
