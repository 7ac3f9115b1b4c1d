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

// SlurmLayout is srun's way to bind: each package has a queue of its hardware
// threads, core by core, and ranks take from the queues in turn. Queues that
// have all run out are filled again. Every limit is optional.
type SlurmLayout struct {
	// HWThreads is how many each rank takes, and its thread count. The default is to take one.
	HWThreads int
	Cycle     Cycle
	// ThreadsPerCore and CoresPerPackage limit what is queued.
	ThreadsPerCore, CoresPerPackage int
	RanksPerCore, RanksPerPackage   int
	// Shrink gives ranks fewer hardware threads when there are not enough for all.
	Shrink bool
}

// Cycle says when [SlurmLayout] goes on to the next package.
type Cycle uint8

const (
	// EachRank goes on after every rank.
	EachRank Cycle = iota
	// EachHWThread goes on after every hardware thread.
	EachHWThread
	// WhenEmpty stays on a package while it has any.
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
	width := max(q.HWThreads, 1)
	queues := q.queuesOf(h, p)
	if q.Shrink {
		even := h.usable.Minus(h.taken()).Len() / len(ranks)
		if shrunk := max(min(even, queues.left), 1); shrunk < width {
			h.warn(fmt.Sprintf("there are too few hwthreads for %d per rank, so each gets %d", width, shrunk))
			width = shrunk
		}
	}
	for _, r := range ranks {
		r.given, r.Threads = queues.take(width), min(q.HWThreads, width)
	}
	if queues.overfull {
		h.warn("some package has more than its " + phrase.Count(q.RanksPerPackage, "rank") +
			", since the others have too few CPUs")
	}
	return nil
}

// queues is the state of a SlurmLayout on one host.
type queues struct {
	SlurmLayout
	cores *cpuindex.Index
	// all is what the packages' queues are filled with.
	all, packages [][]cpuset.CPU
	left, current int

	ranksOnCore, ranksOnPackage []int
	overfull                    bool
}

// queuesOf returns the queues without what earlier programs were given.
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

// socketsOf returns the cores that each queue is made of. Where GPUs divide a node's only package, sites have Slurm
// count its parts as sockets, and lines that bind ranks to GPUs rely on going round them.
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

// startWithinLimit goes on to a package that may take another rank.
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

// closeFullCores counts a rank on its cores, and discards the rest of those that may take no more.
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
