package verify

import (
	"slices"
	"strconv"
	"strings"

	"gorun/internal/lazy"
	"gorun/internal/lists"
	"gorun/internal/sys/process"
	"gorun/placement"
	"gorun/placement/cpuset"
)

var abstractPlaces = map[string]placement.Level{
	"threads": placement.HWThread, "cores": placement.Core, "ll_caches": placement.L3Cache,
	"numa_domains": placement.NUMA, "sockets": placement.Package,
}

// placeItem matches the first item of a list of places: {0,4:2} or 3, then perhaps :count:stride.
var placeItem = lazy.Regexp(`^(?:\{([^{}]+)\}|(\d+))(:[-\d:]+)?(?:,|$)`)

// maxPlaceIDs bounds the ids that a list of places may expand to.
const maxPlaceIDs = 1 << 16

// ExplicitPlaces returns the list in OMP_PLACES. It returns nil if there is an abstract name, a
// list with exclusions, or anything that it cannot read.
func (e Environ) ExplicitPlaces() (places []cpuset.CPUs) {
	budget := maxPlaceIDs
	for rest := strings.ReplaceAll(e.Get("OMP_PLACES"), " ", ""); rest != ""; {
		item := placeItem().FindStringSubmatch(rest)
		if item == nil {
			return nil
		}
		rest = rest[len(item[0]):]
		var ids []int
		for part := range strings.SplitSeq(item[1]+item[2], ",") {
			more := interval(part, budget-len(ids))
			if more == nil {
				return nil
			}
			ids = append(ids, more...)
		}
		shifts := interval("0"+item[3], budget/len(ids))
		if shifts == nil {
			return nil
		}
		budget -= len(shifts) * len(ids)
		for _, shift := range shifts {
			if slices.Min(ids)+shift < 0 || slices.Max(ids)+shift >= process.UsualCPUs {
				return nil
			}
			place := lists.Map(ids, func(id int) cpuset.CPU { return cpuset.CPU(id + shift) })
			places = append(places, cpuset.Of(place...))
		}
	}
	return places
}

// interval expands first[:count[:stride]]. It returns nil if the text is malformed, or stands for more than longest
// ids.
func interval(text string, longest int) (ids []int) {
	numbers := [...]int{0, 1, 1}
	for i, word := range strings.SplitN(text, ":", len(numbers)) {
		n, err := strconv.ParseInt(word, 10, 32)
		if err != nil {
			return nil
		}
		numbers[i] = int(n)
	}
	first, count, stride := numbers[0], numbers[1], numbers[2]
	if count > longest {
		return nil
	}
	for i := range count {
		ids = append(ids, first+i*stride)
	}
	return ids
}

// places returns what a runtime would make of OMP_PLACES within a mask.
func (e Environ) places(topology *placement.Topology, mask cpuset.CPUs) []cpuset.CPUs {
	if level, abstract := abstractPlaces[strings.ToLower(strings.TrimSpace(e.Get("OMP_PLACES")))]; abstract {
		return topology.Objects(level, mask)
	}
	return lists.Map(lists.Filter(e.ExplicitPlaces(), mask.Overlaps), mask.Intersect)
}

// first returns the outermost level of an OpenMP variable.
func (e Environ) first(name string) string {
	word, _, _ := strings.Cut(e.Get(name), ",")
	return strings.ToLower(strings.TrimSpace(word))
}
