package placement

import (
	"cmp"
	"fmt"
	"slices"

	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/placement/cpuset"
)

// A GPUVendor says whose runtime numbers a node's GPUs, and so which environment variable shows them to a rank.
type GPUVendor string

// These are the vendors that are known.
const (
	NVIDIA GPUVendor = "NVIDIA"
	AMD    GPUVendor = "AMD"
	Intel  GPUVendor = "Intel"
)

// A GPU is a device that ranks may be given.
type GPU struct {
	// ID is the device's number in the vendor's variable, such as CUDA_VISIBLE_DEVICES.
	ID cpuset.GPU
	// CPUs are the hardware threads that the device is local to.
	CPUs cpuset.CPUs
	// Bus is the device's PCI address, and UUID its unique name. Either is empty if it is not known.
	Bus, UUID string
}

func (g GPU) id() cpuset.GPU { return g.ID }

// gpuCapacity returns how many more ranks can have the given number of GPUs each to themselves.
func (h *host) gpuCapacity(each int) int {
	return max(len(h.gpus())-h.gpusWanted(), 0) / each
}

func (h *host) gpusWanted() int { return lists.Sum(h.ranks, func(r *mappedRank) int { return r.gpus }) }

func describeGPUs(h *host, each, capacity int) string {
	if len(h.gpus()) == 0 {
		return h.Name + " has no GPU that this job may use"
	}
	return fmt.Sprintf("at %s each there is room for %d, as %s has the GPUs %s",
		phrase.Count(each, "GPU"), capacity, h.Name, idsOf(h.gpus()))
}

// A gpuAllocator hands out a node's GPUs, and gives each GPU to as few ranks as the demand allows.
type gpuAllocator struct {
	*host
	// uses counts the ranks that each GPU has been given to, by the GPU's index in host.gpus.
	uses     []int
	mostUses int
	// numaCPUs holds, for each GPU, all the CPUs of its NUMA nodes. On some machines a GPU is local to only a part of a
	// NUMA node.
	numaCPUs []cpuset.CPUs
}

func (h *host) newGPUAllocator() *gpuAllocator {
	gpus := len(h.gpus())
	numaCPUs := lists.Map(h.gpus(), func(gpu GPU) cpuset.CPUs { return h.Topology.widen(NUMA, gpu.CPUs) })
	return &gpuAllocator{h, make([]int, gpus), max((h.gpusWanted()+gpus-1)/gpus, h.sharers), numaCPUs}
}

// A proximity is how far a GPU is from some CPUs.
type proximity int

const (
	atCPUs proximity = iota
	inNUMANode
	inPackage
	elsewhere
)

func (a *gpuAllocator) distance(gpu int, cpus cpuset.CPUs) proximity {
	near := a.gpus()[gpu].CPUs
	switch {
	case near.Overlaps(cpus):
		return atCPUs
	case a.numaCPUs[gpu].Overlaps(cpus):
		return inNUMANode
	case a.Topology.widen(Package, near).Overlaps(cpus):
		return inPackage
	default:
		return elsewhere
	}
}

// available returns the indexes of the GPUs that a rank could be given next, with the least used first.
func (a *gpuAllocator) available(r *mappedRank, mostUses int) (gpus []int) {
	for i, gpu := range a.gpus() {
		if a.uses[i] < mostUses && !r.GPUs.Has(gpu.ID) {
			gpus = append(gpus, i)
		}
	}
	slices.SortStableFunc(gpus, func(x, y int) int { return cmp.Compare(a.uses[x], a.uses[y]) })
	return gpus
}

func (a *gpuAllocator) give(r *mappedRank, gpu int) {
	a.uses[gpu]++
	r.GPUs = r.GPUs.Union(cpuset.Of(a.gpus()[gpu].ID))
}

// giveNearestGPUs gives GPUs to ranks whose CPUs are final. Every rank gets its local devices before any rank takes a
// remote one. Ranks with few CPUs choose first, since ranks with many are local to more devices.
func (h *host) giveNearestGPUs() {
	a, ranks := h.newGPUAllocator(), slices.Clone(h.ranks)
	cpus := func(r *mappedRank) cpuset.CPUs { return cmp.Or(r.Owned, r.Mask) }
	slices.SortStableFunc(ranks, func(x, y *mappedRank) int { return cmp.Compare(cpus(x).Len(), cpus(y).Len()) })
	giveWithin := func(farthest proximity, mostUses int) {
		for _, r := range ranks {
			gpus := a.available(r, mostUses)
			if h.sharers > 1 {
				slices.Sort(gpus) // each device gets all its ranks before the next gets any
			}
			for _, gpu := range gpus {
				if r.GPUs.Len() < r.gpus && a.distance(gpu, cpus(r)) <= farthest {
					a.give(r, gpu)
				}
			}
		}
	}
	for farthest := range elsewhere + 1 {
		giveWithin(farthest, a.mostUses)
	}
	giveWithin(elsewhere, unlimited)
}

func (h *host) reviewGPUs() {
	if wanted, present := h.gpusWanted(), len(h.gpus()); wanted > present*max(h.sharers, 1) {
		h.warn(fmt.Sprintf("the ranks want %d GPUs and there are %d, so they share them", wanted, present))
	}
	for _, r := range h.ranks {
		remote := func(gpu GPU) bool { return r.GPUs.Has(gpu.ID) && !gpu.CPUs.Overlaps(r.Owned) }
		if r.Binding == Bound && slices.ContainsFunc(h.gpus(), remote) {
			h.advise("some ranks have a GPU that is local to none of their CPUs")
		}
	}
}
