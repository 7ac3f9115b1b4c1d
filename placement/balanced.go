package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"gorun/internal/cpuindex"
	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/placement/cpuset"
)

// Balanced is the default [Layout]. A node's ranks get equal shares of it, as large as the shares can be without
// straddling packages, NUMA nodes or L3 caches. If one program of a job is Balanced, all must be, with the same
// [Policy.Unit].
type Balanced struct {
	// Threads, if set, is how many CPUs each rank gets, provided that the node has so many for every rank.
	Threads int
	// SplitCores lets a node's hardware threads count as its CPUs when its ranks want more CPUs than it has cores.
	SplitCores bool
}

func (p *Policy) balanced() bool {
	_, ok := p.Layout.(Balanced)
	return ok
}

func (b Balanced) capacity(h *host, p *Policy) (capacity, error) {
	r := capacityOf(h.freeSlots(p.Unit))
	r.fit = r.slots
	if b.SplitCores {
		r.fit = h.freeSlots(HWThread)
	}
	if b.Threads > 0 {
		wanted, flexible := h.threadsWanted()
		r.byDefault = max((len(h.objects(p.Unit))-wanted-flexible)/b.Threads, 1)
	}
	if threads := h.quotaThreads(); threads > 0 {
		r.byDefault = min(r.byDefault, max(threads/max(b.Threads, 1), 1))
	}
	return r, nil
}

// warnOfUnusedSlots warns a job that gave no rank count when its thread count leaves room for fewer ranks than there
// are slots, since other launchers would start a rank in each slot. A node with a slot for every CPU gets no warning:
// such slots count its CPUs, and do not say how many ranks are wanted.
func warnOfUnusedSlots(p *Policy, shares []*share) {
	layout, _ := p.Layout.(Balanced)
	for _, s := range shares {
		ranks, counted := defaultCount(s), s.slots < s.freeUnits
		if layout.Threads > 1 && p.GPUs == 0 && s.pattern == 0 && counted && ranks < s.slots {
			s.host.warn(fmt.Sprintf("there is room for %s of %d threads, so %d slots do not each get one; "+
				"give a count of ranks to fill them", phrase.Count(ranks, "rank"), layout.Threads, s.slots))
		}
	}
}

// assign only notes that the node is to be divided, since each rank's share depends on how many ranks later programs
// add. settle makes the division.
func (b Balanced) assign(h *host, p *Policy, added []*mappedRank) error {
	for _, r := range added {
		r.threadsWanted = b.Threads
	}
	h.pendingDivision = &division{b, p.Unit, len(h.ranks)}
	return nil
}

// A division is a pending division of a node among its first ranks, of which it holds the number. Ranks that are added
// after those have found no CPUs.
type division struct {
	layout Balanced
	unit   Level
	ranks  int
}

// settle makes the division that a balanced layout has left for later, if any.
func (h *host) settle() {
	if d := h.pendingDivision; d != nil {
		soFar := &load{view: h.view, ranks: h.ranks[:d.ranks]}
		d.layout.divide(&host{load: soFar}, d.unit)
		h.pendingDivision = nil
	}
}

func (b Balanced) divide(h *host, unit Level) {
	if wanted, flexible := h.threadsWanted(); b.SplitCores && wanted+flexible > len(h.objects(unit)) {
		unit = HWThread
	}
	shares := h.unequalShares(unit)
	if shares == nil {
		shares = h.equalShares(shareKey{unit, len(h.ranks), h.commonThreads()})
	}
	for i, cpus := range shares {
		h.ranks[i].given, h.ranks[i].Unit = cpus, unit
	}
}

// commonThreads returns the thread count that all of the host's ranks ask for, or 0 if their counts differ.
func (h *host) commonThreads() int {
	if !lists.AllSame(h.ranks, func(r *mappedRank) int { return r.threadsWanted }) {
		return 0
	}
	return h.ranks[0].threadsWanted
}

// threadsWanted adds up the thread counts that ranks ask for, and counts the flexible ranks, which ask for none.
func (h *host) threadsWanted() (threads, flexible int) {
	for _, r := range h.ranks {
		threads += r.threadsWanted
		if r.threadsWanted == 0 {
			flexible++
		}
	}
	return threads, flexible
}

// unequalShares gives each rank the CPUs for its own thread count, and divides the rest among the ranks that have no
// count. It returns nil if all ranks have the same count, or if they do not all fit.
func (h *host) unequalShares(unit Level) (shares []cpuset.CPUs) {
	units := h.objects(unit)
	threads, flexible := h.threadsWanted()
	spare := len(units) - threads
	if threads == 0 || h.commonThreads() > 0 || spare < flexible {
		return nil
	}
	for _, r := range h.ranks {
		size := cmp.Or(r.threadsWanted, spare/max(flexible, 1))
		shares, units = append(shares, cpuset.Join(units[:size]...)), units[size:]
	}
	return shares
}

// A shareKey holds all that equal shares of a view depend on, so that identical nodes compute the shares only once.
type shareKey struct {
	unit           Level
	ranks, threads int
}

func (v *view) equalShares(b shareKey) []cpuset.CPUs {
	if v.shares[b] == nil {
		v.shares[b] = v.domainsFor(b).distribute(b.ranks, nil)
	}
	return v.shares[b]
}

// domainsFor chooses the size of a share, and returns the node divided into domains for that size. Without a thread
// count, a share gives up as much as a quarter of its size in order not to straddle.
func (v *view) domainsFor(b shareKey) domain {
	coversNode := func(l *cpuindex.Index) bool { return l.CPUCount() == v.usable.Len() }
	units, levels := v.objects(b.unit), lists.Filter(lists.Map([]Level{Package, NUMA, L3Cache}, v.level), coversNode)
	size := len(units) / b.ranks
	if b.threads > 0 && b.threads <= size {
		size = b.threads
	} else {
		for smaller := size; 4*smaller >= 3*size; smaller-- {
			if d := divideInto(units, levels, smaller); d.capacity >= b.ranks {
				return d
			}
		}
	}
	// Some ranks must straddle. The innermost levels are given up first, since straddling them costs least.
	for {
		if d := divideInto(units, levels, size); d.capacity >= b.ranks {
			return d
		}
		levels = levels[:len(levels)-1]
	}
}

func (h *host) adviseOfIdleCPUs() {
	unit := h.ranks[0].Unit
	units := len(h.objects(unit))
	idle := h.count(unit, h.usable.Minus(h.taken()))
	if idle == 0 {
		return
	}
	filling := h.fillingCounts(unit, len(h.ranks)) + " ranks would fill the node"
	wanted, _ := h.threadsWanted()
	switch each := h.commonThreads(); {
	case h.gpusWanted() > 0:
		filling = "they keep to equal shares near their GPUs"
	case each > 0 && units%each == 0:
		filling = phrase.Count(units/each, "rank") + " of " + phrase.Count(each, "thread") + " would fill the node"
	case wanted > 0:
		filling = "with no thread count set, " + filling
	}
	h.advise(fmt.Sprintf("the ranks leave %d of %s idle; %s", idle, phrase.Count(units, string(unit)), filling))
}

// fillingCounts lists, for a message, the rank counts nearest to ranks that leave no CPU idle.
func (v *view) fillingCounts(unit Level, ranks int) string {
	const eachSide = 2
	if v.filling[unit] == nil {
		units := len(v.objects(unit))
		for n := 1; n <= units; n++ {
			if units%n == 0 && cpuset.Join(v.equalShares(shareKey{unit, n, 0})...) == v.usable {
				v.filling[unit] = append(v.filling[unit], n)
			}
		}
	}
	counts := v.filling[unit]
	at, _ := slices.BinarySearch(counts, ranks)
	return phrase.Choice(lists.Map(counts[max(at-eachSide, 0):min(at+eachSide, len(counts))], strconv.Itoa))
}
