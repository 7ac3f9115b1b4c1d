package omp

import (
	"gorun/internal/cpuindex"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// hardware is a topology with an index of each level, which makes it cheap to query for each of many ranks.
type hardware struct {
	topology *placement.Topology
	all      cpuset.CPUs
	levels   map[placement.Level]*cpuindex.Index
}

// newHardware returns nil for a nil topology.
func newHardware(topology *placement.Topology) *hardware {
	if topology == nil {
		return nil
	}
	return &hardware{topology, topology.All(), map[placement.Level]*cpuindex.Index{}}
}

// objects returns the same as [placement.Topology.Objects].
func (h *hardware) objects(level placement.Level, within cpuset.CPUs) []cpuset.CPUs {
	if h.levels[level] == nil {
		h.levels[level] = cpuindex.New(h.topology.Objects(level, h.all))
	}
	return h.levels[level].Split(within)
}
