package placement

import (
	"cmp"
	"fmt"
	"slices"

	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/placement/cpuset"
)

// GPUUse says which of a node's GPUs a program uses, and which of them each rank sees. It expresses what srun's GPU
// flags do; a program that only wants some GPUs for each rank needs just [Policy.GPUs]. A count of 0 sets no limit.
//
// Unless Sharers, Sets, Closest or All is set, each rank sees only its own devices. Under a GPUUse, a rank keeps the
// CPUs that [Balanced.Threads] asks for, even if they are then not local to its devices.
type GPUUse struct {
	// Total, PerNode and PerPackage are how many devices to use in the whole job, on each node, and in each package.
	// The nodes that get ranks must have so many.
	Total, PerNode, PerPackage int
	// RanksPerGPU is the most ranks that a node takes for each of its devices.
	RanksPerGPU int
	// Sharers, if set, gives each rank one device, and is how many ranks share each device.
	Sharers int
	// Sets, if set, lists the devices of each of a node's ranks in turn. The numbers are the devices' ids or, if the
	// node lacks one of those ids, their positions in [Topology.GPUs].
	Sets []cpuset.GPUs
	// Tiles, if set, has an entry for each of the Sets, which must then be one device, and narrows it to that tile.
	Tiles []Tile
	// Closest shows each rank all the devices that are nearest to its CPUs. All shows each rank every device in use.
	Closest, All bool
}

// gpuState is how a host's ranks use its devices.
type gpuState struct {
	// pool, if set, is the part of the topology's devices that the ranks use.
	pool []GPU
	// sharers is how many ranks are meant to share each device, or 0 if no sharing was asked for.
	sharers int
}

func (h *host) gpus() []GPU {
	if h.pool != nil {
		return h.pool
	}
	return h.Topology.GPUs
}

// offered returns the first PerPackage devices of each package, or all of the host's devices if that is not set.
func (u *GPUUse) offered(h *host) (gpus []GPU, err error) {
	if u.PerPackage == 0 {
		return h.Topology.GPUs, nil
	}
	for _, cpus := range h.Topology.Packages {
		isLocal := func(g GPU) bool { return g.CPUs.Overlaps(cpus) && !slices.Contains(gpus, g) }
		local := lists.Filter(h.Topology.GPUs, isLocal)
		if len(local) >= u.PerPackage {
			gpus = append(gpus, local[:u.PerPackage]...)
		} else if len(local) > 0 {
			return nil, fmt.Errorf("cannot use %s of each package: one on %s has %d",
				phrase.Count(u.PerPackage, "GPU"), h.Name, len(local))
		}
	}
	return lists.Filter(h.Topology.GPUs, func(g GPU) bool { return slices.Contains(gpus, g) }), nil
}

// roomInGPUUse returns how many ranks of a program the host has GPUs for, under the program's GPUUse.
func (h *host) roomInGPUUse(p *Policy) int {
	if p.GPUUse == nil || p.GPUs == 0 && p.GPUUse.RanksPerGPU == 0 {
		return unlimited
	}
	offered, _ := p.GPUUse.offered(h)
	if len(offered) == 0 {
		return unlimited // choosePool reports the error later
	}
	return cmp.Or(p.GPUUse.PerNode, len(offered)) * max(p.GPUUse.RanksPerGPU, 1) / max(p.GPUs, 1)
}

func (m *mapper) gpuUse(r *mappedRank) *GPUUse { return m.request.Apps[r.App].Policy.GPUUse }

// jointGPUUse merges the GPUUse of some ranks' programs by taking the largest of each count. It also reports whether
// any of the programs has a GPUUse.
func (m *mapper) jointGPUUse(ranks []*mappedRank) (joint GPUUse, used bool) {
	for _, r := range ranks {
		if u := m.gpuUse(r); u != nil {
			joint.Total, joint.PerNode = max(joint.Total, u.Total), max(joint.PerNode, u.PerNode)
			joint.PerPackage, joint.Sharers = max(joint.PerPackage, u.PerPackage), max(joint.Sharers, u.Sharers)
			joint.All, used = joint.All || u.All, true
		}
	}
	return joint, used
}

// divideGPUTotal divides GPUUse.Total among the nodes. Each node first gets the devices that its ranks need, then one
// for each rank, and then whatever is left.
func (m *mapper) divideGPUTotal() error {
	total := 0
	hosts := lists.Filter(m.hosts, func(h *host) bool {
		joint, _ := m.jointGPUUse(h.ranks)
		total = max(total, joint.Total)
		return joint.Total > 0
	})
	needed := func(h *host) int { return max(min(h.gpusWanted(), len(h.Topology.GPUs)), 1) }
	if m.request.Oversubscribe {
		needed = func(*host) int { return 1 }
	}
	if least := lists.Sum(hosts, needed); total < least {
		return fmt.Errorf("cannot keep to %s in all: the ranks on %s need %d",
			phrase.Count(total, "GPU"), phrase.Count(len(hosts), "node"), least)
	}
	left := total
	for _, limit := range []func(*host) int{
		needed, func(h *host) int { return len(h.ranks) }, func(*host) int { return unlimited },
	} {
		for before := -1; left != before; {
			before = left
			for _, h := range hosts {
				if left > 0 && h.gpusOfTotal < min(limit(h), len(h.Topology.GPUs)) {
					h.gpusOfTotal++
					left--
				}
			}
		}
	}
	if left > 0 {
		return fmt.Errorf("cannot use %s: the nodes with ranks have %d that this job may use",
			phrase.Count(total, "GPU"), total-left)
	}
	return nil
}

// choosePool picks the devices that a host's ranks use.
func (h *host) choosePool(use GPUUse, balanced bool) error {
	offered, err := use.offered(h)
	if err != nil {
		return err
	}
	count := cmp.Or(use.PerNode, h.gpusOfTotal, len(offered))
	if len(offered) == 0 {
		return fmt.Errorf("%s has no GPU that this job may use", h.Name)
	} else if count > len(offered) {
		return fmt.Errorf("cannot use %s on each node: %s has the GPUs %s",
			phrase.Count(count, "GPU"), h.Name, idsOf(offered))
	}
	if use.Sharers > 0 && balanced && !use.All {
		count = min(count, (len(h.ranks)+use.Sharers-1)/use.Sharers)
	}
	h.pool = offered
	if count < len(offered) {
		h.pool = h.nearestToRanks(count)
	}
	return nil
}

// nearestToRanks picks devices from each part of the node in proportion to the ranks that are there.
func (h *host) nearestToRanks(count int) []GPU {
	a, gpus := h.newGPUAllocator(), h.gpus()
	ranksWithin := make([][elsewhere]int, len(gpus))
	for i := range gpus {
		for _, r := range h.ranks {
			for d := a.distance(i, r.given); d < elsewhere; d++ {
				ranksWithin[i][d]++
			}
		}
	}
	var picked []GPU
	score := func(gpu GPU) []float64 {
		beside := lists.Filter(picked, func(other GPU) bool { return other.CPUs == gpu.CPUs })
		return lists.Map(ranksWithin[slices.Index(gpus, gpu)][:], func(n int) float64 {
			return float64(n) / float64(len(beside)+1)
		})
	}
	for range count {
		left := lists.Filter(gpus, func(g GPU) bool { return !slices.Contains(picked, g) })
		picked = append(picked, slices.MaxFunc(left, func(x, y GPU) int { return slices.Compare(score(x), score(y)) }))
	}
	return lists.Filter(gpus, func(g GPU) bool { return slices.Contains(picked, g) })
}

func idsOf(gpus []GPU) cpuset.GPUs { return cpuset.Of(lists.Map(gpus, GPU.id)...) }

// applyGPUUse settles how many devices each rank is to get, or which ones. It runs before ranks are moved to the CPUs
// near their devices.
func (m *mapper) applyGPUUse(h *host, balanced bool) error {
	joint, used := m.jointGPUUse(h.ranks)
	if !used {
		return nil
	}
	if err := h.choosePool(joint, balanced); err != nil {
		return err
	}
	h.sharers = joint.Sharers
	byID := lists.Memo[*GPUUse, bool]{}
	for local, r := range h.ranks {
		switch use := m.gpuUse(r); {
		case use == nil:
		case len(use.Sets) > 0:
			areIDs := byID.Get(use, func() bool { return h.hasIDs(use.Sets) })
			set, err := h.listedGPUs(use.Sets[local%len(use.Sets)], areIDs)
			if err != nil {
				return err
			}
			if r.Tile, err = h.listedTile(use.Tiles, local); err != nil {
				return err
			}
			r.GPUs, r.gpus, h.sharers = set, set.Len(), MaxRanksPerNode
		case (use.All || use.Closest) && !balanced:
			r.gpus = 0
		case use.All || use.Closest:
			r.GPUs = h.likelyGPUs(use, local, r.gpus)
			r.gpus, h.sharers = r.GPUs.Len(), MaxRanksPerNode
		case use.Sharers > 0:
			r.gpus = 1
		}
	}
	if slices.ContainsFunc(h.ranks, func(r *mappedRank) bool { return !r.GPUs.Within(idsOf(h.pool)) }) {
		h.pool = nil // a list overrides the choice of devices
	}
	return nil
}

// likelyGPUs guesses which devices a rank will use if it sees more than its own, so that its CPUs can be near them.
// Programs that see all devices usually pick one by their local rank.
func (h *host) likelyGPUs(use *GPUUse, local, each int) cpuset.GPUs {
	gpus, ranks := len(h.pool), len(h.ranks)
	first, count := local*gpus/ranks, max(gpus/ranks, 1)
	if use.All && (each > 0 || ranks > gpus) {
		count = min(max(each, 1), gpus)
		first = local / max(use.Sharers, 1) * count
	}
	var likely []GPU
	for i := range count {
		likely = append(likely, h.pool[(first+i)%gpus])
	}
	return idsOf(likely)
}

// hasIDs reports whether the host has every device that a list names for its ranks, if the numbers are taken for ids.
func (h *host) hasIDs(sets []cpuset.GPUs) bool {
	return cpuset.Join(firstOf(sets, len(h.ranks))...).Within(idsOf(h.Topology.GPUs))
}

// listedGPUs returns the devices that an entry of a list names, by their ids or else by their positions.
func (h *host) listedGPUs(set cpuset.GPUs, areIDs bool) (cpuset.GPUs, error) {
	present := h.Topology.GPUs
	if areIDs {
		return set, nil
	}
	var gpus []GPU
	for position := range set.All() {
		if int(position) >= len(present) {
			return set, fmt.Errorf("a rank is listed for GPU %d, but %s has the GPUs %s",
				position, h.Name, idsOf(present))
		}
		gpus = append(gpus, present[position])
	}
	return idsOf(gpus), nil
}

// showMoreGPUs gives the ranks under GPUUse.All or GPUUse.Closest the devices that they are to see. Their CPUs must be
// final.
func (m *mapper) showMoreGPUs(h *host) {
	if _, used := m.jointGPUUse(h.ranks); !used {
		return
	}
	a := h.newGPUAllocator()
	for _, r := range h.ranks {
		use := m.gpuUse(r)
		if use == nil || !use.All && !use.Closest {
			continue
		}
		within := map[proximity][]GPU{}
		for i, gpu := range h.gpus() {
			d := a.distance(i, cmp.Or(r.Owned, r.Mask))
			within[d] = append(within[d], gpu)
		}
		r.GPUs = idsOf(h.gpus())
		if use.Closest {
			r.GPUs = cmp.Or(idsOf(within[atCPUs]), idsOf(within[inNUMANode]), idsOf(within[inPackage]), r.GPUs)
		}
	}
	m.adviseOfUnseenGPUs(h)
}

// adviseOfUnseenGPUs says if ranks under GPUUse.Closest must share devices while other devices stay idle.
func (m *mapper) adviseOfUnseenGPUs(h *host) {
	closest := lists.Filter(h.ranks, func(r *mappedRank) bool { return m.gpuUse(r) != nil && m.gpuUse(r).Closest })
	seen := cpuset.Join(lists.Map(h.ranks, func(r *mappedRank) cpuset.GPUs { return r.GPUs })...).Len()
	if seen < min(len(closest), len(h.gpus())) {
		h.advise(fmt.Sprintf("%d ranks share %d of the %d GPUs, since no other is closest to their CPUs",
			len(closest), seen, len(h.gpus())))
	}
}

// followGPUsIfRoom moves ranks to the CPUs near their devices. If a rank with a GPUUse would thereby lose CPUs that it
// asked for, no rank is moved: the devices that no list named are taken back, and the result is false.
func (m *mapper) followGPUsIfRoom(h *host) bool {
	before := lists.Map(h.ranks, func(r *mappedRank) cpuset.CPUs { return r.given })
	h.followGPUs()
	starved := false
	for i, r := range h.ranks {
		had := min(r.threadsWanted, h.count(r.Unit, before[i]))
		starved = starved || m.gpuUse(r) != nil && h.count(r.Unit, r.given) < had
	}
	if !starved {
		return true
	}
	for i, r := range h.ranks {
		r.given = before[i]
		if use := m.gpuUse(r); use == nil || len(use.Sets) == 0 {
			r.GPUs = cpuset.GPUs{}
		}
	}
	return false
}
