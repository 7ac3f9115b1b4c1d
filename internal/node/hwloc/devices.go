package hwloc

/*
#include <hwloc.h>

static hwloc_obj_osdev_type_t os_type_of(hwloc_obj_t device) { return device->attr->osdev.type; }
*/
import "C"

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"gorun/placement"
	"gorun/placement/cpuset"
)

// WithDevices returns a copy of this machine's topology with its devices, and the distances between its NUMA nodes.
// That takes a whole discovery, which is never cached, since devices come and go.
func WithDevices(topology *placement.Topology) (*placement.Topology, error) {
	const flags = C.HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING | C.HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED
	result := *topology
	err := withTree(flags, keepDevices, func(t C.hwloc_topology_t) error {
		addDevices(t, &result)
		return nil
	})
	return &result, err
}

func keepDevices(t C.hwloc_topology_t) error {
	C.hwloc_topology_set_io_types_filter(t, C.HWLOC_TYPE_FILTER_KEEP_ALL)
	return nil
}

// addDevices adds the devices and the distances in hwloc's tree to a topology that has its CPUs and NUMA nodes.
//
// GPUs are counted as by hydra 4, once for each name of type GPU, such as nvml0, card1 or renderD128. Intel's cards
// count once each, as in hydra 5. So do cards that lack such a name, as they may without libhwloc's plugins.
func addDevices(t C.hwloc_topology_t, topology *placement.Topology) {
	vendor, cards := computeCards(t, topology)
	byCard := vendor == placement.Intel || slices.ContainsFunc(cards, func(c card) bool { return !c.hasGPUName })
	var devices []placement.Device
	add := func(kind placement.DeviceKind, name string, cpus cpuset.CPUs) {
		if kind == placement.GPUDevice {
			name = fmt.Sprint("gpu", len(devices))
		}
		devices = append(devices, placement.Device{Kind: kind, Name: name, CPUs: cpus})
	}
	kinds := map[C.hwloc_obj_osdev_type_t]placement.DeviceKind{
		C.HWLOC_OBJ_OSDEV_NETWORK: placement.NetworkInterface, C.HWLOC_OBJ_OSDEV_OPENFABRICS: placement.OpenFabrics,
	}
	if !byCard {
		kinds[C.HWLOC_OBJ_OSDEV_GPU] = placement.GPUDevice
	}
	for object := range objects(t, C.HWLOC_OBJ_OS_DEVICE) {
		kind := cmp.Or(kinds[osType(object)], placement.OtherDevice)
		if byCard && slices.ContainsFunc(cards, func(c card) bool { return c.lastDevice == object }) {
			kind = placement.GPUDevice
		}
		add(kind, C.GoString(object.name), localCPUs(t, object, topology))
	}
	for _, c := range cards {
		if c.lastDevice == nil {
			add(placement.GPUDevice, "", c.CPUs)
		}
	}
	for object := range objects(t, C.HWLOC_OBJ_PCI_DEVICE) {
		add(placement.PCIDevice, busOf(object), localCPUs(t, object, topology))
	}
	topology.Devices, topology.Distances = devices, distances(t, topology.NUMANodes)
}

func osType(device C.hwloc_obj_t) C.hwloc_obj_osdev_type_t { return C.os_type_of(device) }

// localCPUs returns the hardware threads that an I/O object is local to.
func localCPUs(t C.hwloc_topology_t, object C.hwloc_obj_t, topology *placement.Topology) cpuset.CPUs {
	return cmp.Or(cpusOf(C.hwloc_get_non_io_ancestor_obj(t, object).cpuset), topology.All())
}

// distances returns the latencies between the NUMA nodes, row by row, or nil unless the tree has them all.
func distances(t C.hwloc_topology_t, nodes []placement.NUMANode) (rows []int) {
	var matrix *C.struct_hwloc_distances_s
	found := C.uint(1)
	failed := C.hwloc_distances_get_by_type(t, C.HWLOC_OBJ_NUMANODE, &found, &matrix,
		C.HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0)
	if failed != 0 || found == 0 {
		return nil
	}
	defer C.hwloc_distances_release(t, matrix)
	size := int(matrix.nbobjs)
	position := map[cpuset.NUMANode]int{}
	for i, object := range unsafe.Slice(matrix.objs, size) {
		position[cpuset.NUMANode(object.os_index)] = i
	}
	values := unsafe.Slice(matrix.values, size*size)
	for _, from := range nodes {
		row, known := position[from.ID]
		if !known {
			return nil
		}
		for _, to := range nodes {
			rows = append(rows, int(values[row*size+position[to.ID]]))
		}
	}
	return rows
}
