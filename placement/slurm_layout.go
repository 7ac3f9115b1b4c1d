package placement

import (
	"cmp"
	"fmt"
	"slices"

	"gorun/internal/cpuindex"
	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/placement/cpuset"
)

// SlurmLayout is the [Layout] of srun. Each package has a queue of its hardware threads, core by core, and ranks take
// from the queues in turn. When all the queues have run out, they are filled again. Every field is optional.
type SlurmLayout struct {
	// HWThreads is how many hardware threads each rank takes, and its thread count. By default a rank takes one.
	HWThreads int
	// Cycle says when to go on to the next package's queue.
	Cycle Cycle
	// ThreadsPerCore and CoresPerPackage limit how many hardware threads of each core, and cores of each package, are
	// put in the queues.
	ThreadsPerCore, CoresPerPackage int
	// RanksPerCore and RanksPerPackage limit how many ranks a core and a package take.
	RanksPerCore, RanksPerPackage int
	// Shrink gives each rank fewer than HWThreads when there are not enough hardware threads for all the ranks.
	Shrink bool
	// Spare says what ranks get of the CPUs that they have not asked for.
	Spare Spare
}

// Spare says what [SlurmLayout] does with the CPUs that are left when every rank has taken its hardware threads.
type Spare uint8

const (
	// LeaveIdle (the default) packs the ranks, so that two may share a core while other cores are idle.
	LeaveIdle Spare = iota
	// FillCores adds the rest of a rank's last core to its mask, as far as the other ranks leave room for that.
	FillCores
	// FillNode gives the ranks the equal shares of [Balanced], in the order that the Cycle says, and ignores the
	// layout's counts. It acts as FillCores on a node that has more ranks than cores, or ranks of an earlier program.
	FillNode
)

// A Cycle says when [SlurmLayout] goes on to the next package.
type Cycle uint8

const (
	// EachRank (the default) goes on to the next package after every rank, like srun's cyclic distribution.
	EachRank Cycle = iota
	// EachHWThread goes on after every hardware thread, like srun's fcyclic distribution.
	EachHWThread
	// WhenEmpty stays on a package until it has no hardware thread left, like srun's block distribution.
	WhenEmpty
)

func (q SlurmLayout) capacity(h *host, p *Policy) (capacity, error) {
	width := max(q.HWThreads, 1)
	queues := q.queuesOf(h, p)
	r := capacityOf(queues.left / width)
	r.fit = r.slots
	if q.Shrink {
		r.fit = h.freeSlots(HWThread)
	}
	if q.RanksPerCore > 0 && !q.Shrink {
		r.most = min(r.most, q.RanksPerCore*len(h.objects(Core)))
	}
	if q.RanksPerPackage > 0 {
		r.most = min(r.most, q.RanksPerPackage*len(queues.packages))
	}
	for r.byDefault = 0; queues.left >= width; r.byDefault++ {
		queues.take(width)
	}
	return r, nil
}

func (q SlurmLayout) assign(h *host, p *Policy, ranks []*mappedRank) error {
	if q.Spare == FillNode && len(ranks) == len(h.ranks) && len(ranks) <= len(h.objects(Core)) {
		q.dealShares(h, p, ranks)
		return nil
	}
	width := max(q.HWThreads, 1)
	queues := q.queuesOf(h, p)
	if q.Shrink {
		even := h.usable.Minus(h.taken()).Len() / len(ranks)
		if shrunk := max(min(even, queues.left), 1); shrunk < width {
			h.warn(fmt.Sprintf("there are too few hwthreads for %d per rank, so each gets %d", width, shrunk))
			width = shrunk
		}
	}
	if q.Spare != LeaveIdle {
		queues.avoidIfRoom(queues.cores.Widen(h.taken()), len(ranks)*width)
	}
	for i, r := range ranks {
		r.given, r.Threads = queues.take(width), min(q.HWThreads, width)
		if waiting := len(ranks) - i; q.Spare != LeaveIdle {
			spare := queues.left - (waiting-1)*width
			r.Mask = r.given.Union(queues.takeSiblings(r.given, (spare+waiting-1)/waiting))
		}
	}
	if queues.overfull {
		h.warn("some package has more than its " + phrase.Count(q.RanksPerPackage, "rank") +
			", since the others have too few CPUs")
	}
	return nil
}

// dealShares divides a node's cores among all its ranks.
func (q SlurmLayout) dealShares(h *host, p *Policy, ranks []*mappedRank) {
	shares := h.equalShares(shareKey{unit: Core, ranks: len(ranks)})
	if q.Cycle != WhenEmpty {
		sockets := lists.Map(q.socketsOf(h, p), func(cores []cpuset.CPUs) cpuset.CPUs { return cpuset.Join(cores...) })
		firstSocket := func(share cpuset.CPUs) int { return slices.IndexFunc(sockets, share.Overlaps) }
		shares = lists.Interleave(lists.GroupBy(shares, firstSocket))
	}
	for i, r := range ranks {
		r.given = shares[i]
	}
}

// queues is the state of a SlurmLayout on one host.
type queues struct {
	SlurmLayout
	cores *cpuindex.Index
	// all holds each package's full queue, and packages holds what is left of each.
	all, packages [][]cpuset.CPU
	// left counts the hardware threads in all the queues, and current is the package whose turn it is.
	left, current int

	ranksOnCore, ranksOnPackage []int
	overfull                    bool
}

// queuesOf returns a host's queues, without the CPUs that earlier programs were given.
func (q SlurmLayout) queuesOf(h *host, p *Policy) *queues {
	if p.BindTo == Core {
		q.RanksPerCore = 1 // so that no mask reaches into another rank's core
	}
	qs := &queues{SlurmLayout: q, cores: h.level(Core)}
	threads := h.level(HWThread)
	for _, cores := range q.socketsOf(h, p) {
		var queue []cpuset.CPU
		for _, core := range firstOf(cores, q.CoresPerPackage) {
			for _, thread := range firstOf(threads.Split(core), q.ThreadsPerCore) {
				queue = slices.AppendSeq(queue, thread.All())
			}
		}
		qs.all = append(qs.all, queue)
	}
	qs.ranksOnPackage = make([]int, len(qs.all))
	taken := h.taken()
	if q.RanksPerCore == 1 {
		taken = qs.cores.Widen(taken)
	}
	qs.refill(taken)
	return qs
}

// socketsOf returns the cores that each queue is made of, which are normally those of a package. But where a node has
// one package whose parts are local to different GPUs, sites configure Slurm to count those parts as sockets, and
// command lines that bind ranks to GPUs rely on ranks going round them.
func (q SlurmLayout) socketsOf(h *host, p *Policy) [][]cpuset.CPUs {
	packages := h.level(Package).Group(h.units(Core))
	use := cmp.Or(p.GPUUse, &GPUUse{})
	bindsGPUs := (p.GPUs > 0 || use.Closest || use.Sharers > 0) && !use.All && use.Sets == nil
	if !bindsGPUs || len(packages) != 1 || q.Cycle != EachRank || q.RanksPerPackage+q.CoresPerPackage > 0 {
		return packages
	}
	var parts [][]cpuset.CPUs
	var last cpuset.GPUs
	for _, core := range packages[0] {
		local := idsOf(lists.Filter(h.Topology.GPUs, func(g GPU) bool { return g.CPUs.Overlaps(core) }))
		if local.Empty() {
			return packages
		}
		if local != last {
			parts, last = append(parts, nil), local
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], core)
	}
	return parts
}

// firstOf returns the first n items, or all of them if n is 0.
func firstOf[T any](items []T, n int) []T { return items[:min(cmp.Or(n, len(items)), len(items))] }

func (qs *queues) refill(without cpuset.CPUs) {
	qs.packages, qs.left, qs.current = nil, 0, 0
	qs.ranksOnCore = make([]int, len(qs.cores.Objects()))
	for _, queue := range qs.all {
		queue = slices.DeleteFunc(slices.Clone(queue), without.Has)
		qs.packages, qs.left = append(qs.packages, queue), qs.left+len(queue)
	}
}

// avoidIfRoom drops some CPUs from the queues, unless fewer hardware threads than are needed would be left.
func (qs *queues) avoidIfRoom(cpus cpuset.CPUs, needed int) {
	queued := cpuset.Of(slices.Concat(qs.packages...)...)
	if queued.Minus(cpus).Len() >= needed {
		qs.refill(cpus)
	}
}

// takeSiblings removes up to so many of the hardware threads that are left of the cores that cpus touch.
func (qs *queues) takeSiblings(cpus cpuset.CPUs, most int) cpuset.CPUs {
	var picked []cpuset.CPU
	cores := qs.cores.Widen(cpus)
	for pkg := range qs.packages {
		for len(picked) < most && len(qs.packages[pkg]) > 0 && cores.Has(qs.packages[pkg][0]) {
			picked = append(picked, qs.pop(pkg))
		}
	}
	return cpuset.Of(picked...)
}

// take removes one rank's hardware threads.
func (qs *queues) take(width int) cpuset.CPUs {
	var picked []cpuset.CPU
	for len(picked) < width {
		if qs.left == 0 {
			qs.refill(cpuset.Of(picked...))
		}
		if len(picked) == 0 && qs.RanksPerPackage > 0 && (qs.Cycle != EachHWThread || width == 1) {
			qs.startWithinLimit()
		}
		for len(qs.packages[qs.current]) == 0 {
			qs.advance()
		}
		picked = append(picked, qs.pop(qs.current))
		if qs.Cycle == EachHWThread {
			qs.advance()
		}
	}
	if qs.Cycle == EachRank {
		qs.advance()
	}
	cpus := cpuset.Of(picked...)
	qs.closeFullCores(cpus)
	return cpus
}

func (qs *queues) advance() { qs.current = (qs.current + 1) % len(qs.packages) }

func (qs *queues) pop(pkg int) cpuset.CPU {
	cpu := qs.packages[pkg][0]
	qs.packages[pkg], qs.left = qs.packages[pkg][1:], qs.left-1
	return cpu
}

// startWithinLimit goes on to a package that RanksPerPackage lets take another rank, and counts the rank there.
func (qs *queues) startWithinLimit() {
	for range qs.packages {
		if len(qs.packages[qs.current]) > 0 && qs.ranksOnPackage[qs.current] < qs.RanksPerPackage {
			qs.ranksOnPackage[qs.current]++
			return
		}
		qs.advance()
	}
	qs.overfull = true
}

// closeFullCores counts a rank on each core that its CPUs touch. If a core has then reached RanksPerCore, its remaining
// hardware threads are dropped from the queue.
func (qs *queues) closeFullCores(cpus cpuset.CPUs) {
	if qs.RanksPerCore == 0 {
		return
	}
	for _, core := range qs.cores.Touched(cpus) {
		qs.ranksOnCore[core]++
	}
	for pkg := range qs.packages {
		for len(qs.packages[pkg]) > 0 && qs.ranksOnCore[qs.cores.Position(qs.packages[pkg][0])] >= qs.RanksPerCore {
			qs.pop(pkg)
		}
	}
}
