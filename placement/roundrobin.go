package placement

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"gorun/internal/cpuindex"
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
	// LeastUsed chooses within an object as Open MPI 4 does. A rank goes to the [Policy.BindTo] object that has the
	// fewest ranks, and one of several CPUs takes them in a row, even across packages. Each program goes on round the
	// objects from where the previous program stopped.
	LeastUsed bool
	// Near, if set, names a network card, or is "auto" for the only OpenFabrics device. Over must be [NUMA]. Ranks fill
	// the NUMA node that is nearest to the card, and then the next nearest.
	Near string
}

func (r RoundRobin) usesDevices() bool { return r.Near != "" }

// card returns the device that Near names.
func (r RoundRobin) card(t *Topology) (card Device, found bool) {
	if cards := t.DevicesOf(OpenFabrics); r.Near == "auto" && len(cards) == 1 {
		return cards[0], true
	}
	return t.Device(r.Near, OpenFabrics, NetworkInterface)
}

// objects returns the objects that ranks go to, in the order in which they do.
func (r RoundRobin) objects(h *host) *cpuindex.Index {
	if r.Near == "" {
		return h.level(r.Over)
	}
	card, found := r.card(h.Topology)
	if !found {
		return h.level(Machine)
	}
	nodes := lists.Map(h.Topology.NUMAByDistance(card), func(n NUMANode) cpuset.CPUs { return n.CPUs })
	return cpuindex.New(lists.Map(lists.Filter(nodes, h.usable.Overlaps), h.usable.Intersect))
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
	if r.spills(p) {
		r.PerObject = 0
	}
	pools := r.pools(h, p, h.taken())
	result.fit = r.fit(lists.Map(r.open(p, pools), func(object int) pool { return pools[object] }))
	if (r.CPUsPerRank > 0 || h.selected) && (!r.LeastUsed || p.Bind == BindAlways) {
		result.byDefault = result.fit
	}
	if p.Bind == BindOverloading {
		result.fit = r.fitOverloaded(r.pools(h, p, cpuset.CPUs{}))
	}
	return result, nil
}

// spills reports whether the ranks that PerObject has no room for on an object go to the next one that has room.
func (r RoundRobin) spills(p *Policy) bool {
	return r.LeastUsed && (p.BindTo == r.Over || r.Over == Core) && p.Bind != BindOverloading
}

// open returns the objects that PerObject fills. Under some [Start] rules it passes over those that have no room for so
// many ranks, if any has.
func (r RoundRobin) open(p *Policy, pools []pool) (objects []int) {
	hasRoom := func(pool pool) bool { return pool.free >= r.PerObject*r.width() }
	passesOver := p.Rules.Start != ResumeRound && p.Bind != BindOverloading && !r.LeastUsed &&
		slices.ContainsFunc(pools, hasRoom)
	for object, pool := range pools {
		if !passesOver || hasRoom(pool) {
			objects = append(objects, object)
		}
	}
	return objects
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
	if _, found := r.card(h.Topology); r.Near != "" && !found && len(h.objects(NUMA)) > 1 {
		h.warn(fmt.Sprintf("the ranks are near no card, since %.40q names no single network card", r.Near))
	}
	open := r.open(p, pools)
	next, earlier := 0, len(h.ranks)-len(ranks)
	for i, rank := range ranks {
		switch {
		case r.PerObject > 0 && r.spills(p):
			next = firstThatFits(pools, i/r.PerObject, width)
		case r.PerObject > 0 && len(ranks) <= len(open)*r.PerObject:
			next = open[i/r.PerObject]
		case r.PerObject > 0:
			next = i / r.PerObject
		case r.Near != "":
			next = firstThatFits(pools, 0, width)
		case r.LeastUsed:
			next = firstThatFits(pools, earlier+i, width)
		default:
			next = firstThatFits(pools, next, width)
		}
		// Where the CPUs have run out, they are given out again.
		if next < 0 {
			pools = lists.Map(full(), pool.clone)
			next = firstThatFits(pools, 0, width)
		} else if pools[next].free < width {
			pools[next] = full()[next].clone()
		}
		rank.given, rank.object = pools[next].take(width, r.LeastUsed), next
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

// A pool holds the free CPUs of one object, in a queue for each part of it.
type pool struct {
	queues []queue
	free   int
}

// A queue holds the free CPUs of a part of an object, and counts those that are taken.
type queue struct {
	free  []cpuset.CPUs
	taken int
}

func (p pool) clone() pool { return pool{slices.Clone(p.queues), p.free} }

// pools returns a pool for each object, without the CPUs that are taken.
func (r RoundRobin) pools(h *host, p *Policy, taken cpuset.CPUs) []pool {
	if r.Over == "" {
		free := slices.DeleteFunc(slices.Clone(h.units(p.Unit)), taken.Overlaps)
		return []pool{{queues: []queue{{free: free}}, free: len(free)}}
	}
	objects, parts := r.objects(h), h.level(r.partLevel(p))
	pools := make([]pool, len(objects.Objects()))
	lastPart := make([]int, len(pools))
	for _, unit := range h.objects(p.Unit) {
		object, part := objects.First(unit), parts.First(unit)
		if object < 0 {
			continue
		}
		pool := &pools[object]
		if pool.queues == nil || lastPart[object] != part {
			pool.queues, lastPart[object] = append(pool.queues, queue{}), part
		}
		if last := &pool.queues[len(pool.queues)-1]; unit.Overlaps(taken) {
			last.taken++
		} else {
			last.free = append(last.free, unit)
			pool.free++
		}
	}
	return pools
}

// partLevel returns the level whose objects are the parts of a pool.
func (r RoundRobin) partLevel(p *Policy) Level {
	switch {
	case !r.LeastUsed:
		return Package
	case r.width() > 1 || p.BindTo == "" || p.BindTo == p.Unit:
		return Machine
	}
	return p.BindTo
}

// take removes width CPUs from the pool. It takes them from the first part that has so many, or from the least used of
// such parts, or failing that from one part after another.
func (p *pool) take(width int, leastUsed bool) cpuset.CPUs {
	first := -1
	for i, q := range p.queues {
		if len(q.free) >= width && (first < 0 || leastUsed && q.taken < p.queues[first].taken) {
			first = i
		}
	}
	p.free -= width
	var cpus cpuset.CPUs
	for i := max(first, 0); width > 0; i++ {
		q := &p.queues[i]
		n := min(width, len(q.free))
		cpus = cpus.Union(cpuset.Join(q.free[:n]...))
		q.free, q.taken, width = q.free[n:], q.taken+n, width-n
	}
	return cpus
}
