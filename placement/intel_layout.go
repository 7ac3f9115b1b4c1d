package placement

import (
	"cmp"
	"fmt"
	"slices"

	"gorun/internal/cpuindex"
	"gorun/internal/lists"
	"gorun/placement/cpuset"
)

// IntelLayout is the [Layout] of Intel MPI's mpiexec. It cuts a node into cells, and gives each rank a domain of
// consecutive cells. The domains depend on how many ranks the node has, so all of a job's programs should have the same
// IntelLayout. If the cells run out, ranks take them again from the first.
type IntelLayout struct {
	// Cell is the level whose objects are the cells. By default they are the largest of which there are enough.
	Cell Level
	// Cells is the size of a domain. By default, the domains divide all the cells among them.
	Cells int
	// Spacing says where the domains lie. If [Node.Allowed] or the cgroup lacks some CPUs, they are Compact.
	Spacing Spacing
	// FirstThreads cuts each domain down to the first hardware thread of each of its cores.
	FirstThreads bool
	// Only, if set, holds the only CPUs that may be in a cell, and Except holds CPUs that may not.
	Only, Except cpuset.CPUs
	// List, if set, holds the domains themselves, of which a node's k-th rank gets the k-th. Each is cut down to the
	// CPUs that may be in a cell, and left out if it has none.
	List []cpuset.CPUs
	// Threads, if set, gives a program that has no rank count one rank for so many CPUs, as [Balanced.Threads] does.
	Threads int
}

// Spacing says where on a node the domains of an [IntelLayout] lie.
type Spacing uint8

const (
	// Bunch (the default) gives each package as many ranks as the others, and its domains are side by side.
	Bunch Spacing = iota
	// Compact puts all domains side by side, from the node's first cell.
	Compact
	// Spread puts the domains as far apart as they can be.
	Spread
	// Scatter has the domains of Spread, but ranks take them from each package in turn.
	Scatter
)

// namesCPUs reports whether the layout lists particular CPUs, for which no others will do.
func (l IntelLayout) namesCPUs() bool { return l.List != nil || !l.Only.Empty() }

// on returns the layout as it applies to a host, and the CPUs that it may use there. A list that leaves the host no
// CPU is dropped, as Intel MPI drops it, and complete is then false.
func (l IntelLayout) on(h *host) (_ IntelLayout, cpus cpuset.CPUs, complete bool) {
	cpus = cmp.Or(l.Only, h.usable).Intersect(h.usable).Minus(l.Except)
	list := lists.Map(lists.Filter(l.List, cpus.Overlaps), cpus.Intersect)
	if cpus.Empty() || l.List != nil && len(list) == 0 {
		l.List = nil
		return l, cmp.Or(h.usable.Minus(l.Except), h.usable), false
	}
	needed := l.List[:min(len(l.List), len(h.ranks))]
	complete = !slices.ContainsFunc(needed, func(domain cpuset.CPUs) bool { return !domain.Within(h.usable) })
	l.List = list
	return l, cpus, complete
}

// capacity takes no account of the domains, since under Intel MPI they have no bearing on the number of ranks.
func (l IntelLayout) capacity(h *host, p *Policy) (capacity, error) {
	r, err := Balanced{Threads: l.Threads}.capacity(h, p)
	if h.Slots == 0 {
		r.byDefault = min(r.byDefault, r.slots)
	}
	r.slots, r.fit = h.freeSlots(HWThread), unlimited
	return r, err
}

// assign also moves the ranks of earlier programs, since each domain depends on the number of all the ranks.
func (l IntelLayout) assign(h *host, p *Policy, _ []*mappedRank) error {
	l, cpus, complete := l.on(h)
	if !complete {
		h.warn(fmt.Sprintf("ranks do not get the CPUs that are listed for them, since the job may use only CPUs %s",
			h.usable))
	}
	if l.Cell != "" && h.count(l.Cell, cpus) == 0 {
		h.warn(fmt.Sprintf("no %s is known, so the ranks divide the node among them", l.Cell))
		l.Cell, l.Cells = "", 0
	}
	if !h.Topology.All().Within(h.Allowed) {
		l.Spacing = Compact
	}
	domains := l.List
	if len(domains) == 0 {
		domains = l.domains(h.restrictTo(cpus, "Intel MPI's pinning"), len(h.ranks))
	}
	for local, r := range h.ranks {
		r.Mask = domains[local%len(domains)]
	}
	h.divideMasks(p.Unit)
	return nil
}

// domains returns a domain for each of n ranks, in the order of the ranks.
func (l IntelLayout) domains(v *view, n int) (domains []cpuset.CPUs) {
	cells := v.byLowestID(v.objects(cmp.Or(l.Cell, cellFor(v, n*max(l.Cells, 1)))))
	switch {
	case l.Spacing == Compact || n*max(l.Cells, 1) > len(cells):
		domains = sideBySide(cells, n, l.Cells)
	case l.Spacing == Bunch:
		domains = l.bunch(v, cells, n)
	case l.Spacing == Spread || n == len(cells): // with a rank for every cell, Intel MPI does not scatter them
		domains = l.spread(v, cells, n)
	default:
		domains = lists.Interleave(v.level(Package).Group(l.spread(v, cells, n)))
	}
	if l.FirstThreads {
		return lists.Map(domains, v.firstThreads)
	}
	return domains
}

// cellFor returns the largest kind of cell of which a node has so many. If it has of none, ranks share cores.
func cellFor(v *view, cells int) Level {
	count := func(level Level) int { return len(v.objects(level)) }
	levels := []Level{Package, NUMA, L3Cache, L2Cache, Core, HWThread}
	if levels = lists.Filter(levels, func(level Level) bool { return count(level) >= cells }); levels == nil {
		return Core
	}
	return slices.MinFunc(levels, func(a, b Level) int { return cmp.Compare(count(a), count(b)) })
}

// sideBySide returns n consecutive domains of size cells. With a size of 0 they divide all the cells, and the first
// domains get those that are left over.
func sideBySide(cells []cpuset.CPUs, n, size int) []cpuset.CPUs {
	domains, next := make([]cpuset.CPUs, n), 0
	for i := range domains {
		taken := cmp.Or(size, (len(cells)+n-1-i)/n, 1)
		for step := range min(taken, len(cells)) {
			domains[i] = domains[i].Union(cells[(next+step)%len(cells)])
		}
		next += taken
	}
	return domains
}

// bunch shares the ranks among the packages and, if that comes out even or one package could not hold them, among
// each package's NUMA nodes.
func (l IntelLayout) bunch(v *view, cells []cpuset.CPUs, n int) []cpuset.CPUs {
	levels := []*cpuindex.Index{v.level(Package)}
	if n%len(v.level(NUMA).Group(cells)) == 0 || n > len(cells)/len(levels[0].Group(cells)) {
		levels = append(levels, v.level(NUMA))
	}
	return l.shareAmong(levels, cells, n)
}

// shareAmong shares n ranks among the objects of each level in turn. Where the objects have too little room for whole
// domains, or would be left over by domains that are to divide all the cells, the domains cross their boundaries.
func (l IntelLayout) shareAmong(levels []*cpuindex.Index, cells []cpuset.CPUs, n int) (domains []cpuset.CPUs) {
	if len(levels) == 0 {
		return sideBySide(cells, n, l.Cells)
	}
	objects := levels[0].Group(cells)
	room := func(object []cpuset.CPUs) int { return len(object) / max(l.Cells, 1) }
	if lists.Sum(objects, room) < n || l.Cells == 0 && n < len(objects) {
		return sideBySide(cells, n, l.Cells)
	}
	for i, ranks := range evenCounts(n, lists.Map(objects, room)) {
		domains = append(domains, l.shareAmong(levels[1:], objects[i], ranks)...)
	}
	return domains
}

// spread starts each domain where a part of the node starts. If a part is smaller than a domain, it bunches them.
func (l IntelLayout) spread(v *view, cells []cpuset.CPUs, n int) []cpuset.CPUs {
	parts := v.farApart(cells, n)
	if slices.ContainsFunc(parts, func(part []cpuset.CPUs) bool { return len(part) < l.Cells }) {
		return l.bunch(v, cells, n)
	}
	return lists.Map(parts, func(part []cpuset.CPUs) cpuset.CPUs {
		return cpuset.Join(part[:cmp.Or(l.Cells, len(part))]...)
	})
}

// farApart cuts at least n cells into n parts, as hwloc's hwloc_distrib does: each of the largest objects that divide
// them gets parts in proportion to its cells, rounded up, and an object that gets none joins the part before it.
func (v *view) farApart(cells []cpuset.CPUs, n int) (parts [][]cpuset.CPUs) {
	if n == 1 {
		return [][]cpuset.CPUs{cells}
	}
	seen := 0
	for _, object := range v.largestObjects(cells) {
		seen += len(object)
		if due := (seen*n+len(cells)-1)/len(cells) - len(parts); due > 0 {
			parts = append(parts, v.farApart(object, due)...)
		} else {
			parts[len(parts)-1] = slices.Concat(parts[len(parts)-1], object)
		}
	}
	return parts
}

// largestObjects groups several cells by the largest objects that divide them.
func (v *view) largestObjects(cells []cpuset.CPUs) [][]cpuset.CPUs {
	objects := slices.Collect(slices.Chunk(cells, 1))
	for _, level := range []Level{Core, L2Cache, L3Cache, NUMA, Package} {
		if groups := v.level(level).Group(cells); len(groups) > 1 && len(groups) < len(objects) {
			objects = groups
		}
	}
	return objects
}

// byLowestID sorts the objects of every level by their lowest usable kernel ids, as hwloc does once some CPUs are taken
// out of its topology. That is hardware order, except that a core may go further back if it lacks its first thread.
func (v *view) byLowestID(cells []cpuset.CPUs) []cpuset.CPUs {
	if len(cells) == 1 {
		return cells
	}
	objects := lists.Map(v.largestObjects(cells), v.byLowestID)
	lowest := func(object []cpuset.CPUs) cpuset.CPU { return slices.Min(slices.Collect(object[0].All())) }
	slices.SortFunc(objects, func(a, b []cpuset.CPUs) int { return cmp.Compare(lowest(a), lowest(b)) })
	return slices.Concat(objects...)
}

// firstThreads returns the first of cpus in each core.
func (v *view) firstThreads(cpus cpuset.CPUs) cpuset.CPUs {
	return cpuset.Join(lists.Map(v.level(Core).Split(cpus), func(core cpuset.CPUs) cpuset.CPUs {
		return v.level(HWThread).Split(core)[0]
	})...)
}

// evenCounts shares n among places as evenly as their room allows, and the first places get what is left over. They
// must have room for n in all.
func evenCounts(n int, room []int) []int {
	counts := make([]int, len(room))
	for i := 0; n > 0; i = (i + 1) % len(counts) {
		if counts[i] < room[i] {
			counts[i]++
			n--
		}
	}
	return counts
}
