package placement

import (
	"cmp"
	"slices"
	"sync"

	"gorun/internal/lists"
	"gorun/placement/cpuset"
)

// RoundRobin is the [Layout] of mpirun's --map-by. Ranks go round a node's objects of one level, and each takes the
// first free CPUs of its object. If the objects are cores or hardware threads and a rank is too wide for any of them,
// ranks take consecutive CPUs instead.
type RoundRobin struct {
	// Over is the level whose objects the ranks go round. It is required.
	Over Level
	// PerObject, if set, gives so many ranks to each object before going on to the next, and goes round only once.
	PerObject int
	// CPUsPerRank is how many CPUs each rank is given. The default is one. If it is set, it is also the thread count of
	// a rank whose mask [Policy.BindTo] widens.
	CPUsPerRank int
}

func (r RoundRobin) width() int { return max(r.CPUsPerRank, 1) }

func (r RoundRobin) capacity(h *host, p *Policy) (capacity, error) {
	result := capacityOf(h.freeSlots(p.Unit))
	result.objects = len(h.objects(r.Over))
	if result.objects == 0 {
		return result, h.lacks(r.Over)
	}
	if r.PerObject > 0 {
		result.setPattern(min(r.PerObject*result.objects, unlimited))
	}
	r = r.on(h, p)
	result.fit = r.fit(r.pools(h, p, h.taken()))
	if r.CPUsPerRank > 0 || h.selected {
		result.byDefault = result.fit
	}
	if p.Bind == BindOverloading {
		result.fit = r.fitOverloaded(r.pools(h, p, cpuset.CPUs{}))
	}
	return result, nil
}

// on returns the layout as it applies to a host. In the result, Over is empty if ranks simply take one CPU after
// another.
func (r RoundRobin) on(h *host, p *Policy) RoundRobin {
	holdsRank := func(core cpuset.CPUs) bool { return p.Unit == HWThread && core.Len() >= r.width() }
	tooWide := r.Over == HWThread || r.Over == Core && !slices.ContainsFunc(h.objects(Core), holdsRank)
	if h.listed != nil || r.PerObject == 0 && r.width() > 1 && tooWide {
		return RoundRobin{CPUsPerRank: r.CPUsPerRank}
	}
	return r
}

func (r RoundRobin) fit(pools []pool) (fit int) {
	for _, pool := range pools {
		holds := pool.free / r.width()
		if r.PerObject > holds {
			return fit + holds // PerObject stops at the first object that has too few CPUs for it
		}
		fit += cmp.Or(r.PerObject, holds)
	}
	return fit
}

// fitOverloaded returns how many ranks fit if CPUs may be given out more than once.
func (r RoundRobin) fitOverloaded(pools []pool) int {
	if r.PerObject == 0 {
		return min(r.fit(pools), 1) * unlimited
	}
	return min(RoundRobin{PerObject: 1, CPUsPerRank: r.CPUsPerRank}.fit(pools)*r.PerObject, unlimited)
}

func (r RoundRobin) assign(h *host, p *Policy, ranks []*mappedRank) error {
	r = r.on(h, p)
	pools, width := r.pools(h, p, h.taken()), r.width()
	full := sync.OnceValue(func() []pool { return r.pools(h, p, cpuset.CPUs{}) })
	next := 0
	for i, rank := range ranks {
		if r.PerObject > 0 {
			next = i / r.PerObject
		} else {
			next = firstThatFits(pools, next, width)
		}
		// Where the CPUs have run out, they are given out again.
		if r.PerObject > 0 && pools[next].free < width {
			pools[next] = full()[next].clone()
		} else if next < 0 {
			pools = lists.Map(full(), pool.clone)
			next = firstThatFits(pools, 0, width)
		}
		rank.given, rank.object = pools[next].take(width), next
		if p.BindTo != "" && h.level(p.BindTo).Widen(rank.given) != rank.given {
			rank.Threads = r.CPUsPerRank // a wider mask does not ask for more threads
		}
		next++
	}
	return nil
}

// firstThatFits returns the first pool that has width free CPUs, going once round from start, or -1 if none has.
func firstThatFits(pools []pool, start, width int) int {
	for step := range pools {
		if i := (start + step) % len(pools); pools[i].free >= width {
			return i
		}
	}
	return -1
}

// A pool holds the free CPUs of one object, in a queue for each package.
type pool struct {
	queues [][]cpuset.CPUs
	free   int
}

func (p pool) clone() pool { return pool{slices.Clone(p.queues), p.free} }

// pools returns a pool for each object, without the CPUs that are taken.
func (r RoundRobin) pools(h *host, p *Policy, taken cpuset.CPUs) []pool {
	if r.Over == "" {
		free := slices.DeleteFunc(slices.Clone(h.units(p.Unit)), taken.Overlaps)
		return []pool{{queues: [][]cpuset.CPUs{free}, free: len(free)}}
	}
	objects, packages := h.level(r.Over), h.level(Package)
	pools := make([]pool, len(objects.Objects()))
	lastPackage := make([]int, len(pools))
	for _, unit := range h.objects(p.Unit) {
		object, pkg := objects.First(unit), packages.First(unit)
		if object < 0 || unit.Overlaps(taken) {
			continue
		}
		pool := &pools[object]
		if pool.free == 0 || lastPackage[object] != pkg {
			pool.queues, lastPackage[object] = append(pool.queues, nil), pkg
		}
		last := len(pool.queues) - 1
		pool.queues[last] = append(pool.queues[last], unit)
		pool.free++
	}
	return pools
}

// take removes width CPUs from the pool. It takes them from the first package that has so many, or failing that from
// one package after another.
func (p *pool) take(width int) cpuset.CPUs {
	first := max(slices.IndexFunc(p.queues, func(queue []cpuset.CPUs) bool { return len(queue) >= width }), 0)
	p.free -= width
	var cpus cpuset.CPUs
	for i := first; width > 0; i++ {
		n := min(width, len(p.queues[i]))
		cpus = cpus.Union(cpuset.Join(p.queues[i][:n]...))
		p.queues[i], width = p.queues[i][n:], width-n
	}
	return cpus
}
