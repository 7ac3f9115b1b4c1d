package placement

import (
	"slices"

	"gorun/internal/cpuindex"
	"gorun/internal/lists"
	"gorun/placement/cpuset"
)

// A domain is a part of a node, divided up for ranks that all have one size and must not straddle its objects.
type domain struct {
	// capacity is how many ranks of that size the domain holds.
	capacity int
	// A domain either consists of inner domains, or has units, of which it gives size to each rank.
	inner []domain
	units []cpuset.CPUs
	size  int
}

// divideInto divides units by the objects of each level in turn, for ranks of size units. At every level, a rank either
// lies within one object, or consists of several whole objects that are each too small for it.
func divideInto(units []cpuset.CPUs, levels []*cpuindex.Index, size int) domain {
	if len(levels) == 0 {
		return domain{capacity: len(units) / size, units: units, size: size}
	}
	var d domain
	// joined holds the units of the latest objects that are too small for a rank, and sizes how many units each had.
	var joined []cpuset.CPUs
	var sizes []int
	for _, object := range levels[0].Group(units) {
		if len(object) >= size {
			d.add(divideInto(object, levels[1:], size))
			continue
		}
		joined, sizes = append(joined, object...), append(sizes, len(object))
		for len(joined) > size {
			joined, sizes = joined[sizes[0]:], sizes[1:]
		}
		straddled := func(l *cpuindex.Index) bool { return l.Straddles(cpuset.Join(joined...)) }
		if len(joined) == size && !slices.ContainsFunc(levels, straddled) {
			d.add(domain{capacity: 1, units: joined, size: size})
			joined, sizes = nil, nil
		}
	}
	return d
}

func (d *domain) add(inner domain) {
	d.inner, d.capacity = append(d.inner, inner), d.capacity+inner.capacity
}

// distribute spreads ranks over the inner domains as evenly as their capacities allow, and appends each rank's CPUs to
// shares.
func (d domain) distribute(ranks int, shares []cpuset.CPUs) []cpuset.CPUs {
	if d.inner == nil {
		for i := range ranks {
			shares = append(shares, cpuset.Join(d.units[i*d.size:][:d.size]...))
		}
		return shares
	}
	counts := evenCounts(ranks, lists.Map(d.inner, func(inner domain) int { return inner.capacity }))
	for i, inner := range d.inner {
		shares = inner.distribute(counts[i], shares)
	}
	return shares
}
