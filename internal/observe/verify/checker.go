package verify

import (
	"cmp"
	"slices"
	"time"

	"gorun/internal/rank/wrapper"
	"gorun/internal/sys/procfs"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// Runtimes and MPI libraries pass through many masks as they start. A thread is stable on a
// mask once it has kept it for this many samples and this long, and has worked or slept under it.
// Time that it spent waiting for a CPU is no proof: it may be about to move on.
const (
	stableSamples = 3
	stableTime    = 100 * time.Millisecond
	stableWork    = 3 * procfs.Tick
)

// longestExcursion is twice as long as Open MPI sleeps on CPU 0 while it starts.
const longestExcursion = 500 * time.Millisecond

// strayWork is the CPU time that a thread may use outside the mask if it comes back. Libraries that MPI loads use about
// a fifth of that time on CPU 0, to calibrate a clock and to identify the CPU.
const strayWork = 100 * time.Millisecond

// enoughWork is how long a rank must have been busy for its idle cores to be reported.
const enoughWork = 300 * time.Millisecond

// Expectation is where a rank should run.
type Expectation struct {
	Rank     placement.RankID
	Host     string
	Program  string
	Topology *placement.Topology
	// Owned is the part of Mask that the rank should use. It is empty if that is not known.
	Mask, Owned cpuset.CPUs
	// Spare are the job's CPUs that no rank owns. A thread that is wholly on them was put there on purpose.
	Spare cpuset.CPUs
	// Borrowable are the CPUs that other ranks may lend to this one.
	Borrowable cpuset.CPUs
	// Places are the OpenMP places that the launcher exported. If it exported none, each process is judged by the
	// places in its own environment.
	Places []cpuset.CPUs
}

func (e Expectation) allows(mask cpuset.CPUs) bool {
	return mask.Within(e.Mask) || mask.Within(e.Spare)
}

// A Checker judges one rank by its samples. Its size does not grow with their number.
type Checker struct {
	want    Expectation
	samples int
	last    time.Duration
	threads map[int]history
	// seen is the stable threads of the sample that had the most at work.
	seen []ThreadReport

	// suspected has the kinds of fault that the last sample showed. A fault among several threads becomes a finding
	// only once two samples in a row show it.
	suspected map[Kind]bool
	findings  map[Kind]fault

	// confined is the latest confinement. busyFor is how long the rank has been busy, and confinedFor is the part of
	// that time in which it was confined.
	confined             fault
	busyFor, confinedFor time.Duration
	// used is the union of the masks that working threads have filled, and visited is the union of the masks of the
	// stable threads that were bound within a place.
	used, visited cpuset.CPUs
	// widest is the largest set of CPUs that threads were on at once. Visits over time would not do: a thread that
	// floats visits every CPU, and yet fills only one.
	widest cpuset.CPUs
	// borrowed are the other ranks' CPUs that threads were seen on.
	borrowed cpuset.CPUs
}

// A history is a thread since it got its present mask.
type history struct {
	Thread
	since, lasted, workedBefore time.Duration
	samples, sleeps             int
	// longestStep is the most work that the thread did between two samples.
	longestStep time.Duration
	// view is the index of the thread's process in the sample, and place is the index of the thread's place among that
	// process's places, or -1 if its mask is within none.
	view, place  int
	stable, busy bool
}

// NewChecker returns a checker with no samples.
func NewChecker(want Expectation) *Checker {
	return &Checker{want: want, findings: map[Kind]fault{}}
}

// Add takes the next sample, which must hold the application's processes and no others.
func (c *Checker) Add(reading Reading) {
	views := c.follow(reading)
	c.dropIfReturned()
	suspected := map[Kind]bool{}
	for _, f := range c.faults(views) {
		suspected[f.kind] = true
		confirmed := c.suspected[f.kind] || f.kind == OutsideMask
		if worst, found := c.findings[f.kind]; confirmed && (!found || f.worseThan(worst)) {
			f.early = !f.vacant.Overlaps(c.visited) && f.onFirstPlace
			c.findings[f.kind] = f
		}
	}
	c.noteUse(reading.At - c.last)
	if f, found := c.confinement(views); found {
		c.confined = f
		c.confinedFor += reading.At - c.last
	}
	c.noteThreads(views)
	c.suspected, c.last = suspected, reading.At
	c.samples++
}

// follow brings each thread's history up to date.
func (c *Checker) follow(reading Reading) []view {
	views, threads := make([]view, len(reading.Processes)), make(map[int]history, len(c.threads))
	for i, process := range reading.Processes {
		views[i] = c.newView(process)
		for _, thread := range c.takenHome(views[i]) {
			h := c.threads[thread.TID].next(thread, reading.At, reading.At-c.last)
			h.view, h.place = i, slices.IndexFunc(views[i].places, thread.Mask.Within)
			threads[thread.TID], views[i].threads = h, append(views[i].threads, h)
		}
	}
	c.threads = threads
	return views
}

func (h history) next(now Thread, at, interval time.Duration) history {
	if now.Mask != h.Mask {
		h = history{Thread: now, since: at, workedBefore: now.Worked}
	}
	h.samples++
	if now.Asleep {
		h.sleeps++
	}
	before := h.Thread
	step := now.Worked - before.Worked
	h.Thread, h.lasted, h.longestStep = now, at-h.since, max(h.longestStep, step)
	working := h.working()
	h.stable = h.samples >= stableSamples && h.lasted >= stableTime && (working || h.sleeps >= stableSamples)
	// A thread on an overloaded CPU gets little time, but it always wants more.
	ran := step > max(interval/4, procfs.Tick)
	h.busy = h.stable && working && (ran || now.Runnable && before.Runnable)
	return h
}

func (h history) working() bool { return h.Worked-h.workedBefore >= stableWork }

// onlySlept reports whether the thread has done no work under its mask. It is true also of a thread that samples hardly
// ever found awake: that thread may have done its work between samples, under another mask.
func (h history) onlySlept() bool { return !h.working() || h.samples-h.sleeps < 2 }

// workedLittle reports whether the thread has worked for less than strayWork under its mask, leaving out its longest
// step. Two visits to a mask look like one if no sample falls between them, so the work of one step may have been done
// elsewhere.
func (h history) workedLittle() bool { return h.Worked-h.workedBefore-h.longestStep < strayWork }

// dropIfReturned withdraws the finding on threads that hardly worked outside the mask, and have come back.
func (c *Checker) dropIfReturned() {
	f := c.findings[OutsideMask]
	away := func(tid int) bool {
		thread, alive := c.threads[tid]
		return !alive || !c.want.allows(thread.Mask)
	}
	if f.idle && !slices.ContainsFunc(f.tids, away) {
		delete(c.findings, OutsideMask)
	}
	if !slices.ContainsFunc(f.tids, func(tid int) bool { return c.threads[tid].samples > 0 }) {
		c.dropIfBrief()
	}
}

// dropIfBrief is called when the threads that were outside the mask have ended. If they may have come back after they
// were last seen, it withdraws the finding, and the rank counts as not observed so far.
func (c *Checker) dropIfBrief() {
	if c.findings[OutsideMask].brief {
		delete(c.findings, OutsideMask)
		c.seen = nil
	}
}

func (c *Checker) noteUse(interval time.Duration) {
	busy, workers, now := false, map[cpuset.CPUs]int{}, cpuset.CPUs{}
	for _, thread := range c.threads {
		busy = busy || thread.busy
		if thread.stable && thread.place >= 0 {
			c.visited = c.visited.Union(thread.Mask)
		}
		if thread.Runnable || thread.Worked > 0 {
			workers[thread.Mask]++
			now = now.Union(cpuset.Of(thread.Last))
		}
	}
	if now.Len() >= c.widest.Len() {
		c.widest = now
	}
	// Enough threads to fill a mask have used it, wherever the samples happened to catch them.
	for mask, count := range workers {
		if !mask.Within(c.used) && count >= c.cores(mask.Intersect(c.want.Owned)) {
			c.used = c.used.Union(mask)
		}
	}
	if busy {
		c.busyFor += interval
	}
}

func (c *Checker) noteThreads(views []view) {
	var seen []ThreadReport
	for _, v := range views {
		for _, thread := range v.threads {
			if thread.stable {
				seen = append(seen, ThreadReport{v.PID, thread.TID, v.Name, thread.Mask, thread.busy})
			}
		}
	}
	if cmp.Or(len(busyOf(seen))-len(busyOf(c.seen)), len(seen)-len(c.seen)) >= 0 {
		c.seen = seen
	}
}

func (c *Checker) cores(mask cpuset.CPUs) int {
	return len(c.want.Topology.Objects(placement.Core, mask))
}

// undecided reports whether another sample soon would decide something.
func (c *Checker) undecided() bool {
	for _, thread := range c.threads {
		if !thread.stable {
			return true
		}
	}
	for kind := range c.suspected {
		if _, found := c.findings[kind]; !found {
			return true
		}
	}
	return len(c.seen) == 0 || c.findings[OutsideMask].idle
}

// Report returns the verdict on the samples so far.
func (c *Checker) Report() RankReport {
	report := RankReport{
		Rank: c.want.Rank, Host: c.want.Host, Program: c.want.Program, CPUs: c.want.Mask,
		Samples: c.samples, Threads: c.seen, Verdict: OK, Borrowed: c.borrowed,
	}
	if len(c.seen) == 0 {
		report.Verdict = NotObserved
	} else if wrapper.IsTool(report.Program, nil) { // only the samples have shown which program the tool runs
		report.Program = append(busyOf(c.seen), c.seen...)[0].Program
	}
	for _, f := range c.finalFaults() {
		report.Add(f.finding(c.want))
	}
	return report
}

func (c *Checker) finalFaults() (faults []fault) {
	for _, kind := range []Kind{OutsideMask, Floating, SharedPlace, Crowded} {
		f, found := c.findings[kind]
		if found && kind == SharedPlace && f.early && f.vacant.Overlaps(c.visited) {
			// The team came later and took its places, so these were other threads.
			f.kind = Crowded
		}
		if found && !slices.ContainsFunc(faults, func(other fault) bool { return other.kind == f.kind }) {
			faults = append(faults, f)
		}
	}
	used := c.used.Union(c.widest)
	idle := cpuset.Join(slices.DeleteFunc(c.want.Topology.Objects(placement.Core, c.want.Owned), used.Overlaps)...)
	// Where threads are misplaced, idle cores are only the symptom.
	misplaced := slices.ContainsFunc(faults, func(f fault) bool { return f.kind.severity() == Error })
	var cause fault
	if c.confinedFor >= max(enoughWork, c.busyFor/2) {
		cause = c.confined
	}
	if !idle.Empty() && c.busyFor >= enoughWork && !misplaced {
		cause.kind, cause.cpus = UnusedCores, idle
		return append(faults, cause)
	}
	if len(faults) == 0 && cause.kind == Confined {
		return []fault{cause}
	}
	return faults
}
