package verify

import (
	"slices"

	"gorun/internal/lists"
	"gorun/placement/cpuset"
)

// takenHome returns a process's threads as they would be if none were borrowing a neighbour's core under --lend. A
// thread may switch many times between two samples, so it would otherwise never be stable. It counts as being on one of
// its rank's emptiest places, since it has left one of them, and if possible on that where it was before.
func (c *Checker) takenHome(v view) []Thread {
	if c.want.Borrowable.Empty() || len(v.places) == 0 {
		return v.Threads
	}
	// The neighbours' places are of the same kind as these, but those that span cores may differ in size.
	threads, wide := slices.Clone(v.Threads), slices.Max(lists.Map(v.places, c.cores)) > 1
	held := lists.Map(v.places, func(place cpuset.CPUs) int {
		return len(lists.Filter(threads, func(t Thread) bool { return t.Mask.Within(place) }))
	})
	for i := range threads {
		t := &threads[i]
		// A main thread is never lent a core, and no thread is lent more than one place.
		if t.TID != v.PID && t.Mask.Within(c.want.Borrowable) && (wide || c.cores(t.Mask) == 1) {
			home := slices.Index(v.places, c.threads[t.TID].Mask)
			if fewest := slices.Min(held); home < 0 || held[home] > fewest {
				home = slices.Index(held, fewest)
			}
			held[home]++
			c.borrowed, t.Mask = c.borrowed.Union(t.Mask), v.places[home]
		}
		if c.want.Borrowable.Has(t.Last) && !t.Mask.Has(t.Last) {
			t.Last = slices.Collect(t.Mask.All())[0]
		}
	}
	return threads
}
