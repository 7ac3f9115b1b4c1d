package placement

import (
	"cmp"
	"maps"
	"slices"

	"gorun/internal/lists"
	"gorun/placement/cpuset"
)

// spreadGPUs gives GPUs to ranks whose CPUs are not final yet, spreading the ranks over the node. followGPUs then moves
// each rank to the CPUs near its devices.
func (h *host) spreadGPUs() {
	a := h.newGPUAllocator()
	ranksAt := map[cpuset.CPUs]int{}
	fixed := slices.ContainsFunc(h.ranks, func(r *mappedRank) bool { return !r.GPUs.Empty() })
	for _, r := range h.ranks {
		var near cpuset.CPUs
		for r.GPUs.Len() < min(r.gpus, len(h.gpus())) { // an oversubscribed job may use fewer than one rank wants
			gpus := a.available(r, unlimited)
			gpus = a.available(r, a.uses[gpus[0]]+1)
			next := slices.MinFunc(gpus, func(x, y int) int { return int(a.distance(x, near) - a.distance(y, near)) })
			if near.Empty() {
				next = a.bestFirstGPU(gpus, r.gpus, ranksAt)
				ranksAt[h.gpus()[next].CPUs]++
				if a.numaCPUs[next] != h.gpus()[next].CPUs {
					ranksAt[a.numaCPUs[next]]++
				}
			}
			a.give(r, next)
			near = near.Union(h.gpus()[next].CPUs)
		}
	}
	// Where all ranks want the same number of devices, lower ranks get the devices with lower ids.
	inOrder := !fixed && (a.mostUses == 1 || h.sharers > 0)
	if inOrder && lists.AllSame(h.ranks, func(r *mappedRank) int { return r.gpus }) {
		sets := lists.Map(h.ranks, func(r *mappedRank) []cpuset.GPU { return slices.Collect(r.GPUs.All()) })
		slices.SortFunc(sets, slices.Compare)
		for i, set := range sets {
			h.ranks[i].GPUs = cpuset.Of(set...)
		}
	}
}

// bestFirstGPU picks a rank's first GPU. It prefers a GPU whose NUMA nodes also have the rank's other GPUs, and then
// the GPU near which the most CPUs would be left for the rank. A GPU with no CPU left near it comes last.
func (a *gpuAllocator) bestFirstGPU(gpus []int, wanted int, ranksAt map[cpuset.CPUs]int) int {
	cpusEach := func(near cpuset.CPUs) int { return near.Intersect(a.usable).Len() / (ranksAt[near] + 1) }
	score := func(gpu int) []int {
		cpus, numa := cpusEach(a.gpus()[gpu].CPUs), a.numaCPUs[gpu]
		together := lists.Filter(gpus, func(other int) bool { return a.numaCPUs[other] == numa })
		return []int{min(cpus, 1), min(len(together), wanted), cpus, cpusEach(numa)}
	}
	return slices.MaxFunc(gpus, func(x, y int) int { return slices.Compare(score(x), score(y)) })
}

// candidateCPUs returns the region in which each rank may be put. That is the CPUs local to its devices, or the whole
// of their NUMA nodes if every rank has such NUMA nodes to itself. A rank with no usable CPU near its devices may go
// anywhere.
func (h *host) candidateCPUs() []cpuset.CPUs {
	var near, wide []cpuset.CPUs
	for _, r := range h.ranks {
		gpus := lists.Filter(h.gpus(), func(gpu GPU) bool { return r.GPUs.Has(gpu.ID) })
		local := cpuset.Join(lists.Map(gpus, func(gpu GPU) cpuset.CPUs { return gpu.CPUs })...)
		region := cmp.Or(local.Intersect(h.usable), h.usable)
		near = append(near, region)
		wide = append(wide, region.Union(h.Topology.widen(NUMA, local).Intersect(h.usable)))
	}
	threads, _ := h.threadsWanted()
	disjoint := cpuset.Join(wide...).Len() == lists.Sum(wide, cpuset.CPUs.Len)
	if threads == 0 && disjoint && lists.AllSame(wide, cpuset.CPUs.Len) {
		return wide
	}
	return near // a share that is only part of a NUMA node might miss the CPUs that are local to the devices
}

// followGPUs divides a node again, into equal shares that are local to each rank's devices.
func (h *host) followGPUs() {
	unit := h.ranks[0].Unit
	ranksIn := map[cpuset.CPUs][]*mappedRank{}
	for i, region := range h.candidateCPUs() {
		if len(ranksIn[region]) == h.count(unit, region) {
			region = h.usable
		}
		ranksIn[region] = append(ranksIn[region], h.ranks[i])
	}
	// Smaller regions are served first, so a region must also have room for the ranks of the smaller ones it overlaps.
	order := slices.SortedFunc(maps.Keys(ranksIn), func(a, b cpuset.CPUs) int {
		return cmp.Or(cmp.Compare(a.Len(), b.Len()), cmp.Compare(ranksIn[a][0].ID, ranksIn[b][0].ID))
	})
	size := unlimited
	for i, region := range order {
		earlier := lists.Filter(order[:i+1], region.Overlaps)
		competing := lists.Sum(earlier, func(other cpuset.CPUs) int { return len(ranksIn[other]) })
		v := newView(h.Topology, region)
		if competing > len(v.objects(unit)) {
			return // the ranks keep their earlier shares, and reviewGPUs reports the remote devices
		}
		size = min(size, v.count(unit, v.equalShares(shareKey{unit, competing, h.commonThreads()})[0]))
	}
	var taken cpuset.CPUs
	for _, region := range order {
		free := newView(h.Topology, region.Minus(taken))
		for i, share := range free.equalShares(shareKey{unit, len(ranksIn[region]), size}) {
			ranksIn[region][i].given, taken = share, taken.Union(share)
		}
	}
}
