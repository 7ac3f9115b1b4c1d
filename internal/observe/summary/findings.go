package summary

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/placement"
	"gorun/placement/cpuset"
)

type kind string

const (
	idleCores     kind = "idle-cores"
	imbalance     kind = "imbalance"
	mpiTime       kind = "mpi-time"
	openMPWaiting kind = "openmp-waiting"
	preempted     kind = "preempted"
	memoryLimit   kind = "memory-limit"
	remoteMemory  kind = "remote-memory"
)

// A finding stands for all the ranks that have one fault, on whatever nodes.
type finding struct {
	kind            kind
	ranks           []*rankSummary
	message, remedy string
	// In an imbalance, ranks have too little to do, and wait for the slow ones. The speedup is 0 if unknown.
	slow    []*rankSummary
	speedup float64
}

// The limits that docs/finding-waste.md states.
const (
	// startUp is the time allowed for MPI_Init and the like. A rank is judged only if it runs for shortest after that.
	startUp, shortest = 500 * time.Millisecond, time.Second
	// A rank has idle cores if it keeps less than the part idleBelow of its cores busy.
	idleBelow = 0.6
	// A rank has too little to do if it wants less than lightBelow of the CPU time that another gets.
	lightBelow = 0.7
	// A remedy is worth naming if it makes the job so many times faster, and saves leastSaving.
	worthwhile, leastSaving = 1.15, 100 * time.Millisecond
	// Waits are long if they take these parts of the time, and longWait.
	muchMPI, muchOpenMP, longWait = 0.3, 0.25, 500 * time.Millisecond
	// Threads are often preempted if they spend this part of their time waiting for a CPU.
	oftenWaiting = 0.1
	nearLimit    = 0.8
	// A rank's memory counts as remote if at least remotePart of it, and remoteBytes, lie on remote NUMA nodes.
	remotePart, remoteBytes = 0.3, 16 << 20
)

func (report *Report) found(k kind) bool {
	return slices.ContainsFunc(report.findings, func(f finding) bool { return f.kind == k })
}

// judge blames the job only for what it does itself: time that other processes take from it draws no finding.
func (report *Report) judge() []finding {
	ranks := lists.Filter(report.ranks, (*rankSummary).measured)
	parties := report.parties()
	uneven := report.findImbalance(parties)
	idle := findIdle(ranks, uneven.ranks)
	findings := slices.Concat(idle, []finding{
		uneven, report.findMPITime(parties), findOpenMPWaiting(ranks, idle),
		findPreempted(report.nodes), findMemoryLimit(report.nodes), findRemoteMemory(ranks),
	})
	return lists.Filter(findings, func(f finding) bool { return len(f.ranks) > 0 })
}

// findIdle leaves out the time in MPI, whose causes have findings of their own. But it does tell of the light ranks of
// an imbalance that sleep there.
func findIdle(ranks, light []*rankSummary) []finding {
	// While one thread waits for a CPU, all the job's others may be asleep waiting for it.
	var delay time.Duration
	for _, r := range ranks {
		delay = max(delay, r.Waited()+r.Suspended)
	}
	var asleep, narrow []*rankSummary
	for _, r := range ranks {
		outside := r.Wall - r.Waits.MPI
		undisturbed, capacity := max(outside-delay-startUp, min(r.Busiest, outside)), r.capacity
		if r.planned.Binding == placement.UnboundByShortage { // its mask has other jobs' CPUs
			capacity = min(capacity, 1)
		}
		switch used := r.cpuOutsideMPI().Seconds() / undisturbed.Seconds(); {
		case undisturbed < shortest || !r.planned.GPUs.Empty() || used >= idleBelow*capacity:
		case used < idleBelow:
			asleep = append(asleep, r)
		default:
			narrow = append(narrow, r)
		}
	}
	told := setOf(asleep, narrow)
	inMPI := lists.Filter(light, func(r *rankSummary) bool {
		undisturbed := r.Wall - delay - startUp
		return undisturbed >= shortest && r.CPU.Seconds()/undisturbed.Seconds() < idleBelow*min(r.capacity, 1) &&
			r.mpi() >= muchMPI && !told[r] && !r.lends() && r.planned.GPUs.Empty()
	})
	usedOf := func(ranks []*rankSummary) string {
		return fmt.Sprintf("the CPUs of %s were %s%% busy", names(ranks), percents(ranks, (*rankSummary).busy))
	}
	return []finding{{
		kind: idleCores, ranks: narrow, message: usedOf(narrow) + ": too few threads had work",
		remedy: "Check OMP_NUM_THREADS, and that the program is built with OpenMP. " +
			"If much of it is serial, run more ranks with fewer CPUs each.",
	}, {
		kind: idleCores, ranks: asleep, message: usedOf(asleep) + ": for much of the time, no thread was ready to run",
		remedy: "Look for waits for files, the network or other ranks, or ask for fewer CPUs.",
	}, {
		kind: idleCores, ranks: inMPI, message: usedOf(inMPI) + ": the threads slept in MPI, waiting for slower ranks",
		remedy: "Divide the work more evenly.",
	}}
}

func setOf(groups ...[]*rankSummary) map[*rankSummary]bool {
	set := map[*rankSummary]bool{}
	for _, r := range slices.Concat(groups...) {
		set[r] = true
	}
	return set
}

func findPreempted(nodes []*node) finding {
	var ranks []*rankSummary
	var example string
	for _, n := range nodes {
		crowded, threads := n.crowdedCPUs()
		found := lists.Filter(n.ranks, func(r *rankSummary) bool {
			return !r.lends() && r.waiting() >= oftenWaiting && r.planned.Mask.Overlaps(crowded)
		})
		if len(found) > 0 && ranks == nil {
			example = fmt.Sprintf("on %s, %.1f of the job's threads on average wanted %s %s",
				n.name, threads, phrase.Plural(crowded.Len(), "CPU"), abridge(crowded.String()))
		}
		ranks = append(ranks, found...)
	}
	return finding{
		kind: preempted, ranks: ranks,
		message: fmt.Sprintf("the threads of %s were often preempted, and waited for a CPU %s%% of the time: %s",
			names(ranks), percents(ranks, (*rankSummary).waiting), example),
		remedy: "Start no more ranks and threads than there are CPUs, counting the threads of libraries such as " +
			"BLAS. --verify shows where they run.",
	}
}

// crowdedCPUs returns the union of the masks to which the job has confined more busy threads than they have CPUs, and
// the mean number of threads that wanted those CPUs.
func (n *node) crowdedCPUs() (crowded cpuset.CPUs, threads float64) {
	if n.Sampled < shortest {
		return crowded, 0
	}
	wanted, waited := map[cpuset.CPUs]time.Duration{}, map[cpuset.CPUs]time.Duration{}
	for _, r := range n.ranks {
		for _, load := range r.Loads {
			wanted[load.Mask] += load.Ran + load.Waited
			waited[load.Mask] += load.Waited
		}
	}
	threadsWithin := func(cpus cpuset.CPUs) float64 {
		var sum time.Duration
		for mask, t := range wanted {
			if mask.Within(cpus) {
				sum += t
			}
		}
		return sum.Seconds() / n.Sampled.Seconds()
	}
	const spare = 0.5 // for the threads that MPI libraries and wrappers wake now and then
	for mask, t := range wanted {
		if waited[mask].Seconds() > oftenWaiting*t.Seconds() && threadsWithin(mask) > float64(mask.Len())+spare {
			crowded = crowded.Union(mask)
		}
	}
	return crowded, threadsWithin(crowded)
}

func findMemoryLimit(nodes []*node) finding {
	fullness := func(n *node) float64 { return float64(n.PeakMemory) / float64(n.MemoryLimit) }
	full := lists.Filter(nodes, func(n *node) bool {
		return len(n.ranks) > 0 && n.MemoryLimit > 0 && fullness(n) >= nearLimit
	})
	if len(full) == 0 {
		return finding{}
	}
	worst := slices.MaxFunc(full, func(a, b *node) int { return cmp.Compare(fullness(a), fullness(b)) })
	byPeak := func(a, b *rankSummary) int { return cmp.Compare(a.PeakMemory, b.PeakMemory) }
	largest := slices.MaxFunc(worst.ranks, byPeak)
	limit, more := "the node's memory", "Use nodes with more memory"
	if worst.ByCgroup {
		limit, more = "the cgroup's limit", "Ask the scheduler for more memory"
	}
	f := finding{kind: memoryLimit, remedy: more + ", spread the ranks over more nodes, or look for a leak."}
	f.message = fmt.Sprintf("the ranks on %s held %s, which is %.0f%% of %s of %s; rank %d held the most, %s",
		worst.name, phrase.Bytes(worst.PeakMemory), 100*fullness(worst), limit, phrase.Bytes(worst.MemoryLimit),
		largest.ID, phrase.Bytes(largest.PeakMemory))
	if len(full) > 1 {
		f.message += "; memory also ran short on " + phrase.Count(len(full)-1, "other node")
	}
	for _, n := range full {
		f.ranks = append(f.ranks, n.ranks...)
	}
	return f
}

func findRemoteMemory(ranks []*rankSummary) finding {
	part := func(r *rankSummary) float64 {
		remote, all := r.remoteMemory()
		return float64(remote) / float64(all)
	}
	found := lists.Filter(ranks, func(r *rankSummary) bool {
		remote, _ := r.remoteMemory()
		return remote >= remoteBytes && part(r) >= remotePart
	})
	return finding{
		kind: remoteMemory, ranks: found,
		message: fmt.Sprintf("%s%% of the memory of %s lay on a remote NUMA node", percents(found, part), names(found)),
		remedy: "Check that a rank's memory fits its own NUMA node, and that no numactl or cgroup sends it " +
			"elsewhere. --mem-bind local keeps it there.",
	}
}

// remoteMemory returns the bytes on remote NUMA nodes, and on all. The nodes that --mem-bind chose do not count as
// remote, nor do those with no CPUs, which programs use on purpose.
func (r *rankSummary) remoteMemory() (remote, all int64) {
	if len(r.Resident) == 0 {
		return 0, 0
	}
	for _, numa := range r.node.planned.Topology.NUMANodes {
		all += r.Resident[numa.ID]
		if !numa.CPUs.Empty() && !numa.CPUs.Overlaps(r.planned.Mask) && !r.planned.Memory.Nodes.Has(numa.ID) {
			remote += r.Resident[numa.ID]
		}
	}
	return remote, all
}
