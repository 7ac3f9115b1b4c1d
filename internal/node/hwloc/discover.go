package hwloc

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <hwloc.h>

// library_file returns NULL if libhwloc is a part of the executable.
static const char *library_file(void) {
	Dl_info found;
	void *function = dlsym(RTLD_DEFAULT, "hwloc_topology_load");
	return function != NULL && dladdr(function, &found) != 0 ? found.dli_fname : NULL;
}
*/
import "C"

import (
	"gorun/internal/node/cgroup"
	"gorun/internal/node/kept"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// Discover returns this machine's topology, and the CPUs that this process's cgroup permits. The hardware comes from
// the cache of package kept if possible, but the cgroup is read each time.
func Discover() (*placement.Topology, cpuset.CPUs, error) {
	topology, err := kept.Topology(discoverHardware, C.GoString(C.library_file()))
	if err != nil {
		return nil, cpuset.CPUs{}, err
	}
	permitted := cgroup.Permitted()
	for i, node := range topology.NUMANodes {
		if !permitted.Memory.Empty() && !permitted.Memory.Has(node.ID) {
			topology.NUMANodes[i].Denied = true
		}
	}
	if permitted.CPUs.Empty() {
		return topology, topology.All(), nil
	}
	return topology, topology.All().Intersect(permitted.CPUs), nil
}

// discoverHardware returns a topology that is the same in every cgroup, so that it can be cached.
func discoverHardware() (*placement.Topology, error) {
	thisMachine := func(C.hwloc_topology_t) error { return nil }
	allowingAll := func(t C.hwloc_topology_t) (*placement.Topology, cpuset.CPUs, error) {
		if C.hwloc_topology_allow(t, nil, nil, C.HWLOC_ALLOW_FLAG_ALL) != 0 {
			return nil, cpuset.CPUs{}, errLoad
		}
		return flatten(t)
	}
	// Without this flag, discovery moves the calling thread from CPU to CPU.
	topology, _, err := load(C.HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING, thisMachine, allowingAll)
	return topology, err
}
