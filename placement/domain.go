package placement

import (
	"slices"

	"gorun/internal/cpuindex"
	"gorun/placement/cpuset"
)

// domain is a part of a node, divided for ranks of one size that may not straddle.
type domain struct {
	// capacity is how many such ranks it holds.
	capacity int
	// A domain has inner ones, or else CPUs that it gives out size at a time.
	inner []domain
	units []cpuset.CPUs
	size  int
}

// divideInto divides CPUs by each level in turn. A rank lies in one object of
// a level, or consists of several that are each too small for it.
func divideInto(units []cpuset.CPUs, levels []*cpuindex.Index, size int) domain {
	if len(levels) == 0 {
		return domain{capacity: len(units) / size, units: units, size: size}
	}
	var d domain
	// joined holds the latest small objects, and sizes how many CPUs each has.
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

// distribute spreads ranks as evenly as capacity allows, and appends their CPUs to shares.
func (d domain) distribute(ranks int, shares []cpuset.CPUs) []cpuset.CPUs {
	if d.inner == nil {
		for i := range ranks {
			shares = append(shares, cpuset.Join(d.units[i*d.size:][:d.size]...))
		}
		return shares
	}
	counts := make([]int, len(d.inner))
	for i := 0; ranks > 0; i = (i + 1) % len(counts) {
		if counts[i] < d.inner[i].capacity {
			counts[i]++
			ranks--
		}
	}
	for i, inner := range d.inner {
		shares = inner.distribute(counts[i], shares)
	}
	return shares
}
