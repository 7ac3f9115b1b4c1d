package placement

import (
	"slices"

	"gorun/placement/cpuset"
)

// Consecutive is the [Layout] that deals out hardware threads in the order of their kernel ids, whichever cores they
// are on.
type Consecutive struct {
	// HWThreads is how many hardware threads each rank takes. The default is one.
	HWThreads int
}

func (c Consecutive) capacity(h *host, _ *Policy) (capacity, error) {
	r := capacityOf(h.usable.Minus(h.taken()).Len() / max(c.HWThreads, 1))
	r.fit = r.slots
	return r, nil
}

func (c Consecutive) assign(h *host, _ *Policy, ranks []*mappedRank) error {
	width := max(c.HWThreads, 1)
	free := slices.Collect(h.usable.Minus(h.taken()).All())
	for i, r := range ranks {
		r.given = cpuset.Of(free[i*width : (i+1)*width]...)
	}
	return nil
}
