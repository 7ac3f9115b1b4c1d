package placement

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/placement/cpuset"
)

// Masks is the [Layout] in which the caller lists the ranks' masks by kernel id. On every node, the k-th rank gets the
// k-th mask, and the list starts again if it runs out.
type Masks struct {
	// List holds the masks, whose CPUs must all be usable.
	List []cpuset.CPUs
	// NUMAList is used if there is no List. Each of its entries stands for the usable CPUs of some NUMA nodes.
	NUMAList []cpuset.NUMANodes
	// Threads, if set, is each rank's thread count.
	Threads int
	// Once leaves the ranks past the end of the list unbound, instead of starting the list again.
	Once bool
}

// on returns the list of masks as it applies to a host.
func (m Masks) on(h *host) []cpuset.CPUs {
	if m.List != nil {
		return m.List
	}
	return lists.Map(m.NUMAList, func(listed cpuset.NUMANodes) (mask cpuset.CPUs) {
		for _, node := range h.Topology.NUMANodes {
			if listed.Has(node.ID) {
				mask = mask.Union(node.CPUs)
			}
		}
		return mask.Intersect(h.usable)
	})
}

func (m Masks) capacity(h *host, _ *Policy) (capacity, error) {
	m.List = m.on(h)
	if len(m.List) == 0 {
		return capacity{}, errors.New("no mask is listed")
	}
	r := capacityOf(h.freeSlots(HWThread))
	r.byDefault = len(m.List)
	return r, nil
}

func (m Masks) assign(h *host, p *Policy, ranks []*mappedRank) error {
	m.List = m.on(h)
	earlier := len(h.ranks) - len(ranks)
	for i, r := range ranks {
		if m.Once && earlier+i >= len(m.List) {
			h.unbind(r, 1)
			h.advise("CPUs are listed for only " + phrase.Count(len(m.List), "rank") + ", so the others are unbound")
			continue
		}
		mask := m.List[(earlier+i)%len(m.List)]
		if mask.Empty() && m.NUMAList != nil {
			return fmt.Errorf("the NUMA nodes listed for local rank %d, %s, have no usable CPU: on %s, only %s have",
				earlier+i, m.NUMAList[(earlier+i)%len(m.NUMAList)], h.Name, h.Topology.LocalMemory(h.usable))
		}
		if mask.Empty() || !mask.Within(h.usable) {
			return fmt.Errorf("the mask listed for local rank %d, kernel CPUs %q, is not all usable: %s has %s",
				earlier+i, mask, h.Name, h.describe(HWThread))
		}
		r.Mask, r.Threads = mask, m.Threads
	}
	h.divideMasks(p.Unit)
	return nil
}

// Pins is the [Layout] of a rank file, which names the CPUs of each rank. It has an entry for each entry of the
// program's [App.Sequence], and a rank's mask is the union of the locations in its entry.
type Pins [][]Location

// A Location names some of a node's usable CPUs, for [Pins].
type Location struct {
	// In is [Machine] or [Package], and Object says which of the node's usable objects of that level is meant.
	In     Level
	Object cpuset.Index
	// CPUs are positions among the object's usable CPUs, counted from 0 in [Policy.Unit]. Nil means all of them.
	CPUs []cpuset.Index
	// KernelCPUs, if set, names the CPUs by kernel id, and the other fields are then ignored.
	KernelCPUs cpuset.CPUs
}

func (Pins) capacity(*host, *Policy) (capacity, error) { return capacityOf(MaxRanksPerNode), nil }

func (pins Pins) assign(h *host, p *Policy, ranks []*mappedRank) error {
	for _, r := range ranks {
		if r.position < 0 || r.position >= len(pins) || len(pins[r.position]) == 0 {
			return errors.New("each pinned rank needs a node and some CPUs listed for it")
		}
		for _, at := range pins[r.position] {
			cpus, err := h.locate(at, p.Unit)
			if err != nil {
				return fmt.Errorf("a rank is pinned to %w: %s has %s", err, h.Name, h.describe(p.Unit))
			}
			r.Mask = r.Mask.Union(cpus)
		}
	}
	h.divideMasks(p.Unit)
	return nil
}

// key returns a string that is equal for two lists of positions only if the pins at those positions are equal.
func (pins Pins) key(positions []int) string {
	var key []byte
	add := func(n int) { key = binary.AppendVarint(key, int64(n)) }
	for _, position := range positions {
		if position >= len(pins) {
			break // assign will refuse this position, and the later ones are higher still
		}
		add(len(pins[position]))
		for _, at := range pins[position] {
			name := cmp.Or(at.KernelCPUs.String(), string(at.In))
			add(len(name))
			key = append(key, name...)
			add(int(at.Object))
			if at.CPUs == nil {
				add(-1)
				continue
			}
			add(len(at.CPUs))
			for _, index := range at.CPUs {
				add(int(index))
			}
		}
	}
	return string(key)
}

func (v *view) locate(at Location, unit Level) (cpus cpuset.CPUs, err error) {
	if !at.KernelCPUs.Within(v.usable) {
		return cpus, fmt.Errorf("kernel CPUs %s, which are not all usable", at.KernelCPUs)
	} else if !at.KernelCPUs.Empty() {
		return at.KernelCPUs, nil
	}
	objects := v.objects(at.In)
	if at.Object < 0 || int(at.Object) >= len(objects) {
		return cpus, fmt.Errorf("%s %d, of %d counted from 0", at.In, at.Object, len(objects))
	}
	if at.CPUs == nil {
		return objects[at.Object], nil
	}
	units := v.unitsIn(objects[at.Object], unit)
	var named []cpuset.CPUs
	for _, index := range at.CPUs {
		if index < 0 || int(index) >= len(units) {
			usable := phrase.Count(len(units), "usable "+string(unit))
			return cpus, fmt.Errorf("%s %d of a %s with %s, counted from 0", unit, index, at.In, usable)
		}
		named = append(named, units[index])
	}
	return cpuset.Join(named...), nil
}

// divideMasks gives a separate part of a mask to each of the ranks that share it, if it has a CPU for each of them.
// Otherwise each rank is given the whole mask.
func (h *host) divideMasks(unit Level) {
	for _, ranks := range h.byMask() {
		mask := ranks[0].Mask
		parts := slices.Repeat([]cpuset.CPUs{mask}, len(ranks))
		if len(ranks) > 1 && len(ranks) <= h.count(unit, mask) {
			parts = h.equalParts(mask, len(ranks), unit, 0)
		}
		for i, r := range ranks {
			r.given = parts[i]
		}
	}
}
