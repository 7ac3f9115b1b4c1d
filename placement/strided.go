package placement

import (
	"fmt"
	"slices"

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
	// OverDevices and OfDevices, if set, take the place of Over and Of. Each device stands for the CPUs that it is
	// local to, and is passed over if the node allows none of those.
	OverDevices, OfDevices DeviceChoice
	// ByKernelID puts the hardware threads, in the order of their kernel ids, in the place of Over and Of.
	ByKernelID bool
}

func (s Strided) usesDevices() bool { return s.OverDevices.isSet() || s.OfDevices.isSet() }

// objectsOn returns the objects that groups are made of, and those that masks are made of. Neither list is empty.
func (s Strided) objectsOn(h *host) (over, of []cpuset.CPUs, err error) {
	find := func(level Level, devices DeviceChoice) ([]cpuset.CPUs, error) {
		switch objects := h.objects(level); {
		case devices.isSet():
			return h.cpusBeside(devices)
		case s.ByKernelID:
			alone := func(cpu cpuset.CPU) cpuset.CPUs { return cpuset.Of(cpu) }
			return lists.Map(slices.Collect(h.usable.All()), alone), nil
		case len(objects) == 0:
			return nil, h.lacks(level)
		default:
			return objects, nil
		}
	}
	if over, err = find(s.Over, s.OverDevices); err == nil {
		of, err = find(s.Of, s.OfDevices)
	}
	return over, of, err
}

func (s Strided) capacity(h *host, _ *Policy) (capacity, error) {
	over, of, err := s.objectsOn(h)
	switch {
	case err != nil:
		return capacity{}, err
	case s.Stride > len(over) && s.OverDevices.isSet():
		return capacity{}, fmt.Errorf("cannot give each rank its turn on %s: %s has %d beside its usable CPUs",
			phrase.Count(s.Stride, "device"), h.Name, len(over))
	case s.Stride > len(over):
		return capacity{}, fmt.Errorf("cannot give each rank its turn on %s: %s has %s",
			phrase.Count(s.Stride, string(s.Over)), h.Name, h.describe(s.Over))
	}
	r := capacityOf(h.freeSlots(HWThread))
	r.byDefault = max(len(of)/max(s.Width, 1)-len(h.ranks), 1)
	return r, nil
}

func (s Strided) assign(h *host, p *Policy, ranks []*mappedRank) error {
	s.Stride, s.Width = max(s.Stride, 1), max(s.Width, 1)
	over, of, err := s.objectsOn(h)
	if err != nil {
		return err
	}
	narrow := s.Width*len(over) < s.Stride*len(of) // a mask is smaller than a group
	earlier, holders := len(h.ranks)-len(ranks), firstHolders(of)
	groupOf := func(local int) int { return local * s.Stride % len(over) }
	groups := lists.Memo[int, *strideGroup]{} // those of the new ranks, by their first object
	for local := earlier; local < len(h.ranks); local++ {
		first := groupOf(local)
		groups.Get(first, func() *strideGroup { return h.newStrideGroup(over, first, s.Stride, narrow) })
	}
	for local := range h.ranks { // the ranks of earlier programs have had their turns
		g := groups[groupOf(local)]
		if g == nil {
			continue
		}
		mask := g.maskFrom(of, holders[g.threads[g.next]], s.Width)
		if step := mask.Len(); narrow {
			if s.OfDevices.isSet() { // devices overlap, so each counts for an equal part of the node
				step = h.usable.Len() / len(of) * s.Width
			}
			g.next = (g.next + step) % len(g.threads)
		}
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
	// reach is the CPUs that a mask may extend to.
	reach cpuset.CPUs
}

func (v *view) newStrideGroup(objects []cpuset.CPUs, first, size int, narrow bool) *strideGroup {
	var cpus cpuset.CPUs
	for i := range size {
		cpus = cpus.Union(objects[(first+i)%len(objects)])
	}
	g := &strideGroup{threads: lists.Filter(v.topology.HWThreads, cpus.Has), reach: v.usable}
	g.next = slices.IndexFunc(g.threads, objects[first].Has)
	if narrow {
		g.reach = v.smallestAround(cpus)
	}
	return g
}

// smallestAround returns the smallest object that holds all of cpus.
func (v *view) smallestAround(cpus cpuset.CPUs) cpuset.CPUs {
	smallest := v.usable
	for _, level := range []Level{Core, L1Cache, L2Cache, L3Cache, NUMA, Die, Package} {
		l := v.level(level)
		if i := l.First(cpus); i >= 0 && cpus.Within(l.Objects()[i]) && l.Objects()[i].Within(smallest) {
			smallest = l.Objects()[i]
		}
	}
	return smallest
}

// firstHolders maps each CPU to the first of the objects that has it. The objects need not cover the node.
func firstHolders(objects []cpuset.CPUs) map[cpuset.CPU]int {
	holders := make(map[cpuset.CPU]int, len(objects))
	for i, object := range slices.Backward(objects) {
		for cpu := range object.All() {
			holders[cpu] = i
		}
	}
	return holders
}

func (g *strideGroup) maskFrom(of []cpuset.CPUs, start, width int) (mask cpuset.CPUs) {
	for step, taken := 0, 0; step < len(of) && taken < width; step++ {
		if object := of[(start+step)%len(of)]; step == 0 || object.Within(g.reach) {
			mask = mask.Union(object)
			taken++
		}
	}
	return mask
}
