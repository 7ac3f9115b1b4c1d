package hwloc

// #include <hwloc.h>
import "C"

import (
	"errors"
	"iter"

	"gorun/internal/lists"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// flatten turns hwloc's tree into the lists of a placement.Topology. It also returns the CPUs that the tree allows.
func flatten(t C.hwloc_topology_t) (*placement.Topology, cpuset.CPUs, error) {
	topology := &placement.Topology{}
	var lastCore C.hwloc_obj_t
	for pu := range objects(t, C.HWLOC_OBJ_PU) {
		if pu.os_index > cpuset.MaxID {
			return nil, cpuset.CPUs{}, errTooLarge("a CPU id", cpuset.MaxID)
		}
		topology.HWThreads = append(topology.HWThreads, cpuset.CPU(pu.os_index))
		// If the kernel reports no cores, each hardware thread stands for a core.
		core := C.hwloc_get_ancestor_obj_by_type(t, C.HWLOC_OBJ_CORE, pu)
		if core == nil {
			core = pu
		}
		if core != lastCore {
			topology.Cores, lastCore = append(topology.Cores, cpusOf(core.cpuset)), core
		}
	}
	all := topology.All()
	inCores := lists.Sum(topology.Cores, cpuset.CPUs.Len)
	if all.Empty() || all.Len() != len(topology.HWThreads) || all.Len() != inCores ||
		all != cpuset.Join(topology.Cores...) {
		return nil, cpuset.CPUs{}, errors.New("its hardware threads are missing or numbered inconsistently")
	}
	topology.L1Caches = level(t, C.HWLOC_OBJ_L1CACHE)
	topology.L2Caches = level(t, C.HWLOC_OBJ_L2CACHE)
	topology.L3Caches = level(t, C.HWLOC_OBJ_L3CACHE)
	topology.Dies = level(t, C.HWLOC_OBJ_DIE)
	topology.Packages = level(t, C.HWLOC_OBJ_PACKAGE)

	topology.Efficiency = efficiencyCores(t).Intersect(all)

	var err error
	if topology.NUMANodes, err = numaNodes(t); err != nil {
		return nil, cpuset.CPUs{}, err
	}
	return topology, cpusOf(C.hwloc_topology_get_allowed_cpuset(t)).Intersect(all), nil
}

// numaNodes gives each CPU to only one NUMA node, as the kernel does. hwloc also lists a CPU under nearby memory that
// has no CPUs of its own. Such memory comes later in hwloc's order or spans more CPUs, and the first node to list a CPU
// gets it.
func numaNodes(t C.hwloc_topology_t) ([]placement.NUMANode, error) {
	var nodes []placement.NUMANode
	var claimed cpuset.CPUs
	for node := range objects(t, C.HWLOC_OBJ_NUMANODE) {
		if node.os_index > cpuset.MaxID {
			return nil, errTooLarge("a NUMA node id", cpuset.MaxID)
		}
		cpus := cpusOf(node.cpuset).Minus(claimed)
		claimed = claimed.Union(cpus)
		// A NUMA node of size 0 is not empty if the XML file records no sizes at all.
		empty := node.total_memory == 0 && C.hwloc_get_root_obj(t).total_memory > 0
		denied := C.hwloc_bitmap_isset(C.hwloc_topology_get_allowed_nodeset(t), node.os_index) == 0
		id := cpuset.NUMANode(node.os_index)
		nodes = append(nodes, placement.NUMANode{ID: id, CPUs: cpus, Denied: empty || denied})
	}
	return nodes, nil
}

func level(t C.hwloc_topology_t, kind C.hwloc_obj_type_t) (sets []cpuset.CPUs) {
	for object := range objects(t, kind) {
		if cpus := cpusOf(object.cpuset); !cpus.Empty() {
			sets = append(sets, cpus)
		}
	}
	return sets
}

func objects(t C.hwloc_topology_t, kind C.hwloc_obj_type_t) iter.Seq[C.hwloc_obj_t] {
	return func(yield func(C.hwloc_obj_t) bool) {
		object := C.hwloc_get_obj_by_type(t, kind, 0)
		for object != nil && yield(object) {
			object = object.next_cousin
		}
	}
}

func cpusOf(bitmap *C.struct_hwloc_bitmap_s) cpuset.CPUs {
	var cpus []cpuset.CPU
	for id := C.hwloc_bitmap_first(bitmap); id >= 0 && id <= cpuset.MaxID; id = C.hwloc_bitmap_next(bitmap, id) {
		cpus = append(cpus, cpuset.CPU(id))
	}
	return cpuset.Of(cpus...)
}
