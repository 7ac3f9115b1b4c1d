package layouts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gorun/internal/phrase"
	"gorun/placement"
	"gorun/placement/cpuset"
)

func (j *usersJob) candidate(p *planned, flags []string) Candidate {
	c := Candidate{Flags: flags, Ranks: len(p.Plan.Ranks), Threads: p.threads(), Description: p.describe()}
	c.Lending = j.lending(p, c)
	if j.fixed.lend && c.Lending != nil {
		return *c.Lending
	}
	return c
}

// describe puts a layout into words. It looks at the plan, not the proposal, so that it can describe the default too.
func (p *planned) describe() string {
	parts := []string{p.describeShare()}
	var cores, busy, threads int
	var efficiency, efficiencyUsed bool
	claims := p.Plan.Claims()
	for id := range p.nodesUsed() {
		node := p.Plan.Nodes[id]
		cores += len(p.objects(id, placement.Core, node.Usable))
		busy += len(p.objects(id, placement.Core, claims[id]))
		efficiency = efficiency || node.Allowed.Overlaps(node.Topology.Efficiency)
		efficiencyUsed = efficiencyUsed || node.Usable.Overlaps(node.Topology.Efficiency)
	}
	for _, rank := range p.Plan.Ranks {
		threads += p.threadsOf(rank)
	}
	switch inUse := min(busy, threads); {
	case busy == 0:
		parts = append(parts, "unbound")
	case 2*inUse == cores:
		parts = append(parts, "half the cores")
	case inUse < cores:
		parts = append(parts, fmt.Sprintf("%d of %d cores", inUse, cores))
	}
	if p.usesSMT() {
		parts = append(parts, "with SMT")
	}
	if efficiency && !efficiencyUsed {
		parts = append(parts, "performance cores")
	}
	return strings.Join(parts, ", ")
}

// usesSMT reports whether some node has more threads than the cores that they are bound to.
func (p *planned) usesSMT() bool {
	threads, cpus := make([]int, len(p.Plan.Nodes)), make([]cpuset.CPUs, len(p.Plan.Nodes))
	for _, rank := range p.Plan.Ranks {
		threads[rank.Node] += p.threadsOf(rank)
		cpus[rank.Node] = cpus[rank.Node].Union(cmp.Or(cpuset.Join(p.OpenMP[rank.ID].Places...), rank.Mask))
	}
	for id, used := range cpus {
		if min(threads[id], used.Len()) > len(p.objects(placement.NodeID(id), placement.Core, used)) {
			return true
		}
	}
	return false
}

// describeShare counts the ranks by GPUs, or else by the narrowest objects that divide them evenly.
func (p *planned) describeShare() string {
	ranks := len(p.Plan.Ranks)
	per := func(objects int, name string) string {
		if ranks == objects {
			return "a rank per " + name
		}
		return phrase.Count(ranks/objects, "rank") + " per " + name
	}
	if gpus := p.gpus(); gpus > 0 && ranks%gpus == 0 {
		return per(gpus, "GPU")
	}
	description, most := phrase.Count(ranks, "rank"), 0
	ranksOn := map[placement.NodeID]int{}
	for _, rank := range p.Plan.Ranks {
		ranksOn[rank.Node]++
	}
	for _, level := range slices.Concat(domains, []placement.Level{placement.HWThread}) {
		objects, shares := 0, map[float64]bool{}
		for id, here := range ranksOn {
			count := len(p.objects(id, level, p.Plan.Nodes[id].Usable))
			objects += count
			shares[float64(here)/float64(count)] = true
		}
		if objects > most && ranks%objects == 0 && len(shares) == 1 {
			description, most = per(objects, string(level)), objects
		}
	}
	return description
}
