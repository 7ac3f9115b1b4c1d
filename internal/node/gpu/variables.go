// Package gpu knows how each vendor's runtime numbers GPUs, and how it is told which to use.
package gpu

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/internal/scheduler"
	"gorun/internal/sys/environ"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// A runtime holds the variables by which one vendor's runtime is told which GPUs to use.
type runtime struct {
	// visible is the variable that lists the devices to use.
	visible string
	// within are variables whose numbers are positions in the list of visible. Only the first that is set counts.
	within []string
	// ordering holds the settings that make the runtime number whole cards in the order of their PCI addresses.
	ordering []string
}

var runtimes = map[placement.GPUVendor]runtime{
	placement.NVIDIA: {visible: "CUDA_VISIBLE_DEVICES", ordering: []string{"CUDA_DEVICE_ORDER=PCI_BUS_ID"}},
	placement.AMD: {
		visible: "ROCR_VISIBLE_DEVICES",
		within:  []string{"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"},
	},
	placement.Intel: {
		visible:  "ZE_AFFINITY_MASK",
		ordering: []string{"ZE_ENABLE_PCI_ID_DEVICE_ORDER=1", "ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE"},
	},
}

// Vendors lists the vendors in the order of preference, for a node that has GPUs of several, such as a card beside
// integrated graphics.
var Vendors = []placement.GPUVendor{placement.NVIDIA, placement.AMD, placement.Intel}

func (r runtime) names() []string {
	return slices.Concat([]string{r.visible}, r.within, lists.Map(r.ordering, environ.Name))
}

// IsList reports whether a variable is one that lists the devices to use.
func IsList(variable string) bool {
	return slices.ContainsFunc(Vendors, func(vendor placement.GPUVendor) bool {
		return runtimes[vendor].visible == environ.Name(variable)
	})
}

// IsVariable reports whether a variable, or its name, is one by which GPUs are chosen.
func IsVariable(variable string) bool {
	return slices.ContainsFunc(Vendors, func(vendor placement.GPUVendor) bool {
		return slices.Contains(runtimes[vendor].names(), environ.Name(variable))
	})
}

// Variables returns the part of an environment that chooses GPUs, or shows who chose them.
func Variables(env []string) []string {
	marks := slices.Concat(scheduler.JobMarks, slurmMarks, []string{usersMark})
	return lists.Filter(env, func(v string) bool { return IsVariable(v) || environ.StartsWith(v, marks...) })
}

// Apply returns an environment in which only the given devices are visible. With no devices, it changes nothing.
func Apply(env []string, vendor placement.GPUVendor, devices cpuset.GPUs) []string {
	if devices.Empty() {
		return env
	}
	r := runtimes[vendor]
	env = narrowSlurmsLists(env, environ.Get(env, r.visible), devices)
	if list := environ.Get(env, r.visible); namesParts(list) {
		return environ.Set(env, r.visible+"="+itemsOf(list, list, devices))
	}
	return append(append(environ.Unset(env, r.names()...), r.ordering...), r.visible+"="+phrase.Numbers(devices.All()))
}

// NarrowToTile returns an environment that shows only a tile of the one Intel GPU that Apply left visible.
func NarrowToTile(env []string, tile placement.Tile) []string {
	if !tile.Chosen {
		return env
	}
	name := runtimes[placement.Intel].visible
	return environ.Set(env, fmt.Sprintf("%s=%s.%d", name, environ.Get(env, name), tile.Number))
}

// Restrict returns a copy of a topology with only the GPUs that an environment leaves visible.
func Restrict(topology *placement.Topology, env []string) (*placement.Topology, error) {
	restricted, r := *topology, runtimes[topology.GPUVendor]
	if vendor, gpus := slurmsDevices(topology, env); vendor != "" {
		restricted.GPUVendor, restricted.GPUs = vendor, gpus
		return &restricted, nil
	}
	outer, set := environ.Lookup(env, r.visible)
	intel := topology.GPUVendor == placement.Intel
	countsCards := environ.Get(env, "ZE_FLAT_DEVICE_HIERARCHY") == "COMPOSITE" || hasAny(env, slurmMarks)
	if intel && outer != "" && !countsCards {
		// By default Intel's numbers count tiles. If they were taken for cards, they could name another job's cards.
		return nil, fmt.Errorf("%s=%.80s may count tiles, and only whole GPUs can be assigned; "+
			"if it counts cards, set ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE", r.visible, outer)
	}
	var err error
	if set && (outer != "" || !intel) {
		if restricted.GPUs, err = pick(topology.GPUs, r.visible, outer, false); err != nil {
			return nil, err
		}
	}
	for _, name := range r.within {
		// Slurm gives every vendor's variable the same list, which must then be applied only once.
		if inner, ok := environ.Lookup(env, name); ok && inner != "" && (!set || inner != outer) {
			restricted.GPUs, err = pick(restricted.GPUs, name, inner, set)
			break
		}
	}
	byID := func(a, b placement.GPU) int { return cmp.Compare(a.ID, b.ID) }
	restricted.GPUs = slices.SortedFunc(slices.Values(restricted.GPUs), byID)
	return &restricted, err
}

// pick returns the GPUs that a variable's list names. As the runtimes do, it stops at the first item that names no
// device.
func pick(gpus []placement.GPU, variable, list string, byPosition bool) (picked []placement.GPU, err error) {
	if namesParts(list) {
		return nil, fmt.Errorf("%s=%.80s names parts of GPUs, and only whole ones can be assigned", variable, list)
	}
	for item := range strings.SplitSeq(list, ",") {
		item = strings.ToUpper(strings.TrimSpace(item)) // a UUID's case does not matter
		number, err := strconv.Atoi(item)
		at := slices.IndexFunc(gpus, func(gpu placement.GPU) bool {
			return err == nil && int(gpu.ID) == number ||
				strings.HasPrefix(item, "GPU-") && strings.HasPrefix(strings.ToUpper(gpu.UUID), item)
		})
		if byPosition && err == nil {
			at = number
		}
		if at < 0 || at >= len(gpus) || slices.Contains(picked, gpus[at]) {
			break
		}
		picked = append(picked, gpus[at])
	}
	return picked, nil
}
