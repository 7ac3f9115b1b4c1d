package placement

import (
	"gorun/internal/cpuindex"
	"gorun/internal/lists"
	"gorun/placement/cpuset"
)

// A view is a topology cut down to the usable CPUs. Layouts see a node only through its view, so
// none of them can overlook a restriction of its CPUs. Identical nodes share one view, and with it the caches.
type view struct {
	topology *Topology
	usable   cpuset.CPUs
	// listed is the order in which an ordered selection names the hardware threads.
	listed   []cpuset.CPU
	excluded []Exclusion

	// These cache the results of level, unitsIn and equalShares.
	levels map[Level]*cpuindex.Index
	splits map[splitKey][]cpuset.CPUs
	shares map[shareKey][]cpuset.CPUs
	// filling caches, for each unit, the rank counts that leave no CPU idle.
	filling map[Level][]int
}

type splitKey struct {
	object cpuset.CPUs
	unit   Level
}

func newView(topology *Topology, usable cpuset.CPUs) *view {
	return &view{
		topology: topology, usable: usable,
		levels: map[Level]*cpuindex.Index{}, splits: map[splitKey][]cpuset.CPUs{},
		shares: map[shareKey][]cpuset.CPUs{}, filling: map[Level][]int{},
	}
}

// level returns the index of a level's objects, each cut down to its usable part.
func (v *view) level(level Level) *cpuindex.Index {
	index := v.levels[level]
	if index == nil {
		index = cpuindex.New(v.topology.Objects(level, v.usable))
		v.levels[level] = index
	}
	return index
}

// objects returns the usable part of each object of a level, in hardware order.
func (v *view) objects(level Level) []cpuset.CPUs { return v.level(level).Objects() }

// count returns how many objects of a level cpus touch.
func (v *view) count(level Level, cpus cpuset.CPUs) int { return len(v.level(level).Touched(cpus)) }

// unitsIn returns the cores or hardware threads of an object. The result is cached, since many ranks ask about the
// same object, and the caller must not change it.
func (v *view) unitsIn(object cpuset.CPUs, unit Level) []cpuset.CPUs {
	key := splitKey{object, unit}
	if v.splits[key] == nil {
		v.splits[key] = v.level(unit).Split(object)
	}
	return v.splits[key]
}

// units returns the usable cores or hardware threads in the order in which ranks take them.
func (v *view) units(unit Level) []cpuset.CPUs {
	index := v.level(unit)
	if v.listed == nil {
		return index.Objects()
	}
	unitOf := func(cpu cpuset.CPU) cpuset.CPUs { return index.Objects()[index.Position(cpu)] }
	return lists.Unique(lists.Map(lists.Filter(v.listed, v.usable.Has), unitOf))
}
