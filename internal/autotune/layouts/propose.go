package layouts

import (
	"slices"

	"gorun/internal/lists"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// domains are the levels that a rank may not straddle, widest first.
var domains = []placement.Level{placement.Machine, placement.Package, placement.NUMA, placement.L3Cache, placement.Core}

// A proposal is a layout that has yet to be planned.
type proposal struct {
	// ranks counts the ranks of the whole job. threads is 0 to take what the plan gives.
	ranks, threads int
	ranksPerGPU    int
	variant
	half bool
}

// A variant says which CPUs there are to divide.
type variant struct{ smt, performance bool }

// extras counts the ways in which a proposal is more than a division of all cores.
func (p proposal) extras() int {
	return len(lists.Filter([]bool{p.smt, p.performance, p.half, p.ranksPerGPU > 0}, func(is bool) bool { return is }))
}

// A pool is the CPUs of one node, as a variant counts them.
type pool struct {
	topology *placement.Topology
	cpus     cpuset.CPUs
	unit     placement.Level
}

// sizes returns how many CPUs each object of a level has.
func (p pool) sizes(level placement.Level) []int {
	return lists.Map(p.topology.Objects(level, p.cpus), func(object cpuset.CPUs) int {
		return len(p.topology.Objects(p.unit, object))
	})
}

// pools holds, for each level, the sizes of its objects on all the job's nodes.
type pools map[placement.Level][]int

// room returns how many ranks with the given thread count fit in the objects of a level.
func (p pools) room(level placement.Level, threads int) int {
	return lists.Sum(p[level], func(size int) int { return size / threads })
}

func (j *usersJob) pools(v variant) pools {
	all, known := pools{}, map[pool][][]int{}
	for _, node := range j.usableNodes() {
		p := pool{topology: node.Topology, cpus: node.Usable, unit: j.usual.spec.Request.Apps[0].Policy.Unit}
		if v.smt {
			p.unit = placement.HWThread
		} else if p.unit == "" {
			p.unit = placement.Core
		}
		if v.performance {
			p.cpus = p.cpus.Minus(node.Topology.Efficiency)
		}
		if known[p] == nil {
			known[p] = lists.Map(domains, p.sizes)
		}
		for i, level := range domains {
			all[level] = append(all[level], known[p][i]...)
		}
	}
	return all
}

// usableNodes returns the nodes that a candidate can fill: if the count of ranks is fixed, only those with ranks.
func (j *usersJob) usableNodes() (nodes []placement.PlannedNode) {
	offered, used := j.usual.spec.Request.Apps[0].Nodes, j.usual.nodesUsed()
	listed := map[placement.NodeID]bool{}
	for _, slots := range offered {
		listed[slots.Node] = true
	}
	for i, node := range j.usual.Plan.Nodes {
		if id := placement.NodeID(i); used[id] || !j.fixed.ranks && (offered == nil || listed[id]) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (j *usersJob) variants() []variant {
	var smt, hybrid bool
	for _, node := range j.usableNodes() {
		smt = smt || len(node.Topology.Objects(placement.Core, node.Usable)) < node.Usable.Len()
		hybrid = hybrid || node.Topology.KindOf(node.Usable) == placement.AllCores
	}
	return lists.Filter([]variant{{}, {smt: true}, {performance: true}, {true, true}}, func(v variant) bool {
		return (!v.smt || smt && !j.fixed.smt) && (!v.performance || hybrid && !j.fixed.coreKind)
	})
}

func (j *usersJob) propose() (proposals []proposal) {
	for _, v := range j.variants() {
		pools := j.pools(v)
		some := j.divisions(pools)
		if v == (variant{}) {
			some = append(some, j.halves(pools)...)
		}
		for _, p := range slices.Concat(some, j.perGPU()) {
			p.variant = v
			if p.ranks > 0 {
				proposals = append(proposals, p)
			}
		}
	}
	return lists.Unique(proposals)
}

// divisions returns the proposals that fill the nodes.
func (j *usersJob) divisions(p pools) (proposals []proposal) {
	switch {
	case j.fixed.ranks:
		// The plan's own share may be smaller than the even one, so as not to straddle.
		ranks := len(j.usual.Plan.Ranks)
		even := max(p.room(placement.Machine, 1)/ranks, 1)
		return []proposal{{ranks: ranks, threads: even}, {ranks: ranks}}
	case j.usesGPUs():
		return nil
	}
	for _, level := range domains {
		if len(p[level]) == 0 {
			continue
		}
		if threads := j.fixed.threads; threads > 0 {
			return []proposal{{ranks: p.mostRanks(threads), threads: threads}}
		}
		smallest := slices.Min(p[level])
		for threads := 1; threads <= smallest; threads++ {
			// Objects of unequal size leave CPUs idle. A layout that idles over a quarter does not fill the node.
			ranks := p.room(level, threads)
			if smallest%threads == 0 && 4*ranks*threads >= 3*p.room(placement.Machine, 1) {
				proposals = append(proposals, proposal{ranks: ranks, threads: threads})
			}
		}
	}
	return proposals
}

// mostRanks returns how many ranks with the given thread count fit, if none straddles objects that could hold it.
func (p pools) mostRanks(threads int) int {
	most := p.room(placement.Machine, threads)
	for _, level := range domains {
		if len(p[level]) > 0 && slices.Min(p[level]) >= threads {
			most = min(most, p.room(level, threads))
		}
	}
	return most
}

// halves returns the proposals that leave half of the cores idle, and so give the others twice the memory bandwidth.
// Ranks wider than a NUMA node would instead leave some memory controllers idle.
func (j *usersJob) halves(p pools) (proposals []proposal) {
	switch {
	case j.fixed.ranks && j.fixed.threads == 0 && j.usual.threads() > 1:
		return []proposal{{ranks: len(j.usual.Plan.Ranks), threads: j.usual.threads() / 2, half: true}}
	case j.fixed.ranks || j.usesGPUs():
		return nil
	case j.fixed.threads > 0:
		return []proposal{{ranks: p.mostRanks(j.fixed.threads) / 2, threads: j.fixed.threads, half: true}}
	}
	proposals = []proposal{{ranks: p.room(placement.Machine, 2), threads: 1, half: true}}
	for _, level := range []placement.Level{placement.L3Cache, placement.NUMA} {
		if sizes := p[level]; len(sizes) > 0 && len(sizes) >= len(p[placement.NUMA]) && slices.Min(sizes) > 1 {
			proposals = append(proposals, proposal{ranks: len(sizes), threads: slices.Min(sizes) / 2, half: true})
		}
	}
	return proposals
}

func (j *usersJob) usesGPUs() bool { return !j.usual.Plan.Ranks[0].GPUs.Empty() }

// perGPU returns the proposals that give every GPU the same number of ranks.
func (j *usersJob) perGPU() (proposals []proposal) {
	gpus := lists.Sum(j.usableNodes(), func(node placement.PlannedNode) int { return len(node.Topology.GPUs) })
	if j.usesGPUs() {
		gpus = j.usual.gpus()
	}
	if j.fixed.ranks || j.fixed.gpus && !j.usesGPUs() {
		return nil
	}
	for _, each := range []int{1, 2, 4} {
		proposals = append(proposals, proposal{ranks: each * gpus, ranksPerGPU: each})
	}
	return proposals
}
