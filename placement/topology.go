package placement

import (
	"slices"

	"gorun/internal/lists"
	"gorun/placement/cpuset"
)

// A Level is a kind of hardware object, such as a core. Its value is the word that messages use for it.
type Level string

// These are the levels. Hardware threads are in cores, and everything is in the machine, but the levels between nest in
// no fixed order: a cache can be wider than a NUMA node.
const (
	HWThread Level = "hwthread"
	Core     Level = "core"
	L1Cache  Level = "L1 cache"
	L2Cache  Level = "L2 cache"
	L3Cache  Level = "L3 cache"
	NUMA     Level = "NUMA node"
	Die      Level = "die"
	Package  Level = "package"
	Machine  Level = "node"
)

// A Topology is the hardware of one node. Only HWThreads is required. The hardware need not be symmetric, and its ids
// may have gaps. Every list of CPUs or objects is in hardware order, as lstopo shows it.
type Topology struct {
	// HWThreads are all the online hardware threads, whether or not the job may use them.
	HWThreads []cpuset.CPU
	// Each of these levels lists its objects by their hardware threads. Cores must hold every hardware thread exactly
	// once, or be empty, in which case each hardware thread counts as a core. The other levels may be missing, or cover
	// only a part of the node.
	Cores, L1Caches, L2Caches, L3Caches, Dies, Packages []cpuset.CPUs
	NUMANodes                                           []NUMANode
	// Efficiency is the hardware threads of the slower cores, if the node has two kinds of core.
	Efficiency cpuset.CPUs
	// GPUs are the devices that ranks may use, in the order of their ids. They are all from GPUVendor.
	GPUs      []GPU
	GPUVendor GPUVendor
	// Devices are the I/O devices, with those of each kind in hardware order. Distances, if known, has a row for each
	// of NUMANodes, of its relative latency to each of them. Both are needed only if [Request.UsesDevices].
	Devices   []Device
	Distances []int
}

// A NUMANode is a bank of memory.
type NUMANode struct {
	ID cpuset.NUMANode
	// CPUs are the hardware threads that the memory is local to. It is empty for
	// memory with no CPUs of its own, such as a GPU's or a high-bandwidth bank.
	CPUs cpuset.CPUs
	// Denied is set if the NUMA node has no memory, or the job's cgroup does not permit its use.
	Denied bool
}

// All returns every hardware thread of the node.
func (t *Topology) All() cpuset.CPUs { return cpuset.Of(t.HWThreads...) }

// Objects returns the objects of a level in hardware order, each cut down to those of its hardware threads that are in
// within. An object that has none there is left out.
func (t *Topology) Objects(level Level, within cpuset.CPUs) []cpuset.CPUs {
	if level == HWThread || level == Core && len(t.Cores) == 0 {
		return lists.Map(lists.Filter(t.HWThreads, within.Has), func(c cpuset.CPU) cpuset.CPUs { return cpuset.Of(c) })
	}
	return lists.Map(lists.Filter(t.whole(level), within.Overlaps), within.Intersect)
}

// widen returns cpus together with every object of a level that they touch, usable or not.
func (t *Topology) widen(level Level, cpus cpuset.CPUs) cpuset.CPUs {
	return cpus.Union(cpuset.Join(lists.Filter(t.whole(level), cpus.Overlaps)...))
}

func (t *Topology) whole(level Level) []cpuset.CPUs {
	switch level {
	case NUMA:
		return lists.Map(t.NUMANodes, func(node NUMANode) cpuset.CPUs { return node.CPUs })
	case Machine:
		return []cpuset.CPUs{t.All()}
	default:
		return map[Level][]cpuset.CPUs{
			Core: t.Cores, L1Cache: t.L1Caches, L2Cache: t.L2Caches, L3Cache: t.L3Caches, Die: t.Dies,
			Package: t.Packages,
		}[level]
	}
}

// LocalMemory returns the NUMA nodes that are local to at least one of cpus.
func (t *Topology) LocalMemory(cpus cpuset.CPUs) cpuset.NUMANodes {
	return t.numaIDs(func(node NUMANode) bool { return node.CPUs.Overlaps(cpus) })
}

func (n NUMANode) id() cpuset.NUMANode { return n.ID }

func (t *Topology) numaIDs(keep func(NUMANode) bool) cpuset.NUMANodes {
	return cpuset.Of(lists.Map(lists.Filter(t.NUMANodes, keep), NUMANode.id)...)
}

// valid reports whether a topology, which a caller may have written by hand, is safe to plan with.
func (t *Topology) valid() bool {
	numaIDs := lists.Unique(lists.Map(t.NUMANodes, NUMANode.id))
	if !distinct(numaIDs) || !distinct(t.HWThreads) || !distinct(lists.Map(t.GPUs, GPU.id)) {
		return false
	}
	if len(t.Distances) > 0 && len(t.Distances) != len(t.NUMANodes)*len(t.NUMANodes) {
		return false
	}
	inCores := lists.Sum(t.Cores, cpuset.CPUs.Len)
	return len(t.Cores) == 0 || inCores == len(t.HWThreads) && cpuset.Join(t.Cores...) == t.All()
}

func distinct[T cpuset.ID](ids []T) bool {
	return len(ids) == 0 || slices.Min(ids) >= 0 && slices.Max(ids) <= cpuset.MaxID &&
		cpuset.Of(ids...).Len() == len(ids)
}
