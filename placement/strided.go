package placement

import (
	"fmt"
	"slices"

	"gorun/internal/cpuindex"
	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/placement/cpuset"
)

// Strided is the [Layout] of MPICH's mpiexec. It cuts a node into groups of objects, and ranks take the groups in turn.
// A rank's mask starts where its group starts or, if masks are narrower than groups, where the previous mask in that
// group ended. Groups and masks wrap round from the node's last object to its first, so ranks may share CPUs.
type Strided struct {
	// A group is Stride objects of the level Over. Stride is 1 by default.
	Over   Level
	Stride int
	// A mask is Width objects of the level Of. Width is 1 by default.
	Of    Level
	Width int
}

func (s Strided) capacity(h *host, _ *Policy) (capacity, error) {
	for _, level := range []Level{s.Over, s.Of} {
		if len(h.objects(level)) == 0 {
			return capacity{}, h.lacks(level)
		}
	}
	if s.Stride > len(h.objects(s.Over)) {
		return capacity{}, fmt.Errorf("cannot give each rank its turn on %s: %s has %s",
			phrase.Count(s.Stride, string(s.Over)), h.Name, h.describe(s.Over))
	}
	r := capacityOf(h.freeSlots(HWThread))
	r.byDefault = max(len(h.objects(s.Of))/max(s.Width, 1)-len(h.ranks), 1)
	return r, nil
}

func (s Strided) assign(h *host, p *Policy, ranks []*mappedRank) error {
	s.Stride, s.Width = max(s.Stride, 1), max(s.Width, 1)
	over := len(h.objects(s.Over))
	groups := map[int]*strideGroup{} // by their first object
	earlier := len(h.ranks) - len(ranks)
	for local := range h.ranks { // the ranks of earlier programs have had their turns
		first := local * s.Stride % over
		if groups[first] == nil {
			groups[first] = s.groupAt(h.view, first)
		}
		mask := groups[first].nextMask(h.level(s.Of), s.Width)
		if local >= earlier {
			ranks[local-earlier].Mask = mask
		}
	}
	h.divideMasks(p.Unit)
	return nil
}

// A strideGroup is one group of a [Strided] layout.
type strideGroup struct {
	// threads are the group's hardware threads, and the next mask starts at threads[next].
	threads []cpuset.CPU
	next    int
	// narrow says that a mask is smaller than the group.
	narrow bool
	// reach is the CPUs that a mask may extend to.
	reach cpuset.CPUs
}

func (s Strided) groupAt(v *view, first int) *strideGroup {
	objects := v.objects(s.Over)
	var cpus cpuset.CPUs
	for i := range s.Stride {
		cpus = cpus.Union(objects[(first+i)%len(objects)])
	}
	g := &strideGroup{threads: lists.Filter(v.topology.HWThreads, cpus.Has), reach: v.usable}
	g.next = slices.IndexFunc(g.threads, objects[first].Has)
	g.narrow = s.Width*len(objects) < s.Stride*len(v.objects(s.Of))
	if g.narrow {
		g.reach = v.smallestAround(cpus)
	}
	return g
}

// smallestAround returns the smallest object that holds all of cpus.
func (v *view) smallestAround(cpus cpuset.CPUs) cpuset.CPUs {
	smallest := v.usable
	for _, level := range []Level{Core, L1Cache, L2Cache, L3Cache, NUMA, Package} {
		l := v.level(level)
		if i := l.First(cpus); i >= 0 && cpus.Within(l.Objects()[i]) && l.Objects()[i].Within(smallest) {
			smallest = l.Objects()[i]
		}
	}
	return smallest
}

func (g *strideGroup) nextMask(of *cpuindex.Index, width int) (mask cpuset.CPUs) {
	start := of.Position(g.threads[g.next])
	for step, taken := 0, 0; step < len(of.Objects()) && taken < width; step++ {
		if object := of.Objects()[(start+step)%len(of.Objects())]; step == 0 || object.Within(g.reach) {
			mask = mask.Union(object)
			taken++
		}
	}
	if g.narrow {
		g.next = (g.next + mask.Len()) % len(g.threads)
	}
	return mask
}
