// Package cpuindex finds the hardware objects that a set of CPUs touches. A look-up takes time in proportion to the
// size of the set and not of the node, so it can be made for every rank of a large job.
package cpuindex

import (
	"slices"

	"gorun/internal/lists"
	"gorun/placement/cpuset"
)

// An Index holds the objects of one level, such as a node's cores, and knows each by its position among them.
// It caches results, and so is not safe for concurrent use.
type Index struct {
	objects  []cpuset.CPUs
	position map[cpuset.CPU]int
	// touched caches Touched for large sets, which every node with the same hardware asks about again.
	touched map[cpuset.CPUs][]int
}

// New returns the index of some objects, which need not cover the node. A CPU that is in several objects, as no real
// hardware has it, counts as the last one's.
func New(objects []cpuset.CPUs) *Index {
	x := &Index{objects: objects, position: map[cpuset.CPU]int{}, touched: map[cpuset.CPUs][]int{}}
	for i, object := range objects {
		for cpu := range object.All() {
			x.position[cpu] = i
		}
	}
	return x
}

// Objects returns the objects, in the order in which New got them.
func (x *Index) Objects() []cpuset.CPUs { return x.objects }

// CPUCount returns how many CPUs the objects hold together.
func (x *Index) CPUCount() int { return len(x.position) }

// Position returns the position of the object that holds a CPU. Some object must hold it.
func (x *Index) Position(cpu cpuset.CPU) int { return x.position[cpu] }

// First returns the position of the object that holds the lowest of cpus that any object holds, or else -1.
func (x *Index) First(cpus cpuset.CPUs) int {
	for cpu := range cpus.All() {
		if i, ok := x.position[cpu]; ok {
			return i
		}
	}
	return -1
}

// Touched returns the positions of the objects that cpus touch, in ascending order. The caller must not change them.
func (x *Index) Touched(cpus cpuset.CPUs) []int {
	const many = 64
	if cpus.Len() < many {
		return x.findTouched(cpus)
	}
	if _, known := x.touched[cpus]; !known {
		x.touched[cpus] = slices.Clone(x.findTouched(cpus)) // the copy drops the capacity that duplicates took
	}
	return x.touched[cpus]
}

func (x *Index) findTouched(cpus cpuset.CPUs) (positions []int) {
	for cpu := range cpus.All() {
		if i, ok := x.position[cpu]; ok {
			positions = append(positions, i)
		}
	}
	slices.Sort(positions)
	return slices.Compact(positions)
}

// Widen returns cpus together with the whole of every object that they touch.
func (x *Index) Widen(cpus cpuset.CPUs) cpuset.CPUs {
	if i := x.First(cpus); i >= 0 && cpus.Within(x.objects[i]) {
		return x.objects[i] // the usual case, which a large job meets for every rank
	}
	whole := lists.Map(x.Touched(cpus), func(i int) cpuset.CPUs { return x.objects[i] })
	return cpus.Union(cpuset.Join(whole...))
}

// Split returns the part of cpus that is in each object that they touch, in the order of the objects.
func (x *Index) Split(cpus cpuset.CPUs) []cpuset.CPUs {
	return lists.Map(x.Touched(cpus), func(i int) cpuset.CPUs { return x.objects[i].Intersect(cpus) })
}

// Group groups smaller objects, such as cores, by the object that holds them, and keeps their order.
// Those that no object holds form a group too.
func (x *Index) Group(smaller []cpuset.CPUs) [][]cpuset.CPUs { return lists.GroupBy(smaller, x.First) }

// Straddles reports whether cpus neither lie in one object nor consist of whole objects.
func (x *Index) Straddles(cpus cpuset.CPUs) bool {
	i := x.First(cpus)
	return i >= 0 && !cpus.Within(x.objects[i]) && x.Widen(cpus) != cpus
}
