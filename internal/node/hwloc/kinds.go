package hwloc

// #include <hwloc.h>
import "C"

import (
	"maps"
	"slices"
	"strconv"
	"unsafe"

	"gorun/placement/cpuset"
)

// efficiencyCores returns the CPUs that are markedly slower than the fastest. hwloc's kinds of CPU do not say that by
// themselves: hwloc also tells apart identical cores of which a few boost a little higher, as on most recent servers.
func efficiencyCores(t C.hwloc_topology_t) cpuset.CPUs {
	const markedly = 0.85
	kinds := map[cpuset.CPUs]map[string]string{}
	bitmap := C.hwloc_bitmap_alloc()
	defer C.hwloc_bitmap_free(bitmap)
	for kind := range C.hwloc_cpukinds_get_nr(t, 0) {
		var list *C.struct_hwloc_info_s
		var count C.uint
		if C.hwloc_cpukinds_get_info(t, C.uint(kind), bitmap, nil, &count, &list, 0) == 0 {
			kinds[cpusOf(bitmap)] = infos(list, count)
		}
	}
	byType := map[string]cpuset.CPUs{}
	for cpus, facts := range kinds {
		byType[facts["CoreType"]] = byType[facts["CoreType"]].Union(cpus)
	}
	if !byType["IntelCore"].Empty() {
		return byType["IntelAtom"]
	}
	for _, measure := range []string{"LinuxCapacity", "FrequencyMaxMHz", "FrequencyBaseMHz"} {
		speeds, best := map[cpuset.CPUs]float64{}, 0.0
		for cpus, facts := range kinds {
			if speed, err := strconv.ParseFloat(facts[measure], 64); err == nil {
				speeds[cpus], best = speed, max(best, speed)
			}
		}
		maps.DeleteFunc(speeds, func(_ cpuset.CPUs, speed float64) bool { return speed >= markedly*best })
		if len(speeds) > 0 {
			return cpuset.Join(slices.Collect(maps.Keys(speeds))...)
		}
	}
	return cpuset.CPUs{}
}

func infos(list *C.struct_hwloc_info_s, count C.uint) map[string]string {
	facts := map[string]string{}
	for _, info := range unsafe.Slice(list, count) {
		facts[C.GoString(info.name)] = C.GoString(info.value)
	}
	return facts
}
