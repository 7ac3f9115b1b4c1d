package usage

import (
	"os"
	"slices"
	"syscall"
	"time"

	"gorun/internal/observe/sample"
	"gorun/internal/sys/process"
	"gorun/placement/cpuset"
)

// An account adds up the samples of one rank.
type account struct {
	RankUsage
	pid   int // of the process that was started for the rank
	begun time.Time
	cpus  int // in its mask
	ended bool
	ran   time.Duration // the sum of the Loads
	// collected is the kernel's total for the rank's first process, with the children that it waited for.
	// orphaned is what the samples have shown of the other processes, which that total lacks.
	collected, orphaned time.Duration
	mostFiles           int64 // the most bytes of files that the rank has had resident

	// As of the last sample.
	processes []sample.Process
	shares    map[int]share // by pid
	threads   map[int]times
	memory    memory
}

// A share is the CPU time that the samples have shown of one process.
type share struct {
	ran time.Duration
	// isOrphan says that the process, or an ancestor of it, has outlived its parent.
	isOrphan bool
}

// agent is this process, which adopts the ranks' orphans.
var agent = os.Getpid()

// used returns the rank's figures so far. Its CPU time is the larger of two counts that can each fall short.
func (a *account) used() RankUsage {
	used := a.RankUsage
	used.CPU, used.Loads = max(a.ran, a.collected+a.orphaned), slices.Clone(a.Loads)
	return used
}

// add reads the processes that the rank has now.
func (a *account) add(processes []sample.Process, masks *process.MaskReader) {
	a.processes = processes
	threads := make(map[int]times, len(a.threads))
	shares, ranBefore := make(map[int]share, len(processes)), a.ran
	var sum memory
	for _, p := range processes {
		m := memoryOf(p.PID)
		// A rank's processes mostly map the same files and segments.
		sum = memory{sum.private + m.private, max(sum.shared, m.shared), max(sum.files, m.files), max(sum.peak, m.peak)}
		ranWithout := a.ran
		for _, tid := range p.TIDs {
			now, alive := timesOf(p.PID, tid)
			if mask, err := masks.Read(tid); alive && err == nil {
				threads[tid] = now
				a.addTimes(mask, a.threads[tid], now)
			}
		}
		parent := p.FirstThread.Parent
		isOrphan := parent == agent && p.PID != a.pid || a.shares[parent].isOrphan
		shares[p.PID] = a.addShare(a.shares[p.PID], a.ran-ranWithout, isOrphan)
	}
	a.shares, a.threads, a.memory = shares, threads, sum
	a.mostFiles = max(a.mostFiles, sum.files)
	a.PeakMemory = max(a.PeakMemory, sum.peak, sum.private+sum.shared+sum.files)
	// The program behind a wrapper can outlive the wrapper, but a daemon that only sleeps does not prolong its rank.
	if len(processes) > 0 && (!a.ended || a.ran > ranBefore) {
		a.Wall = time.Since(a.begun)
	}
}

// addSuspension counts the time since the last sample if one of the rank's processes is stopped now. If the agent was
// suspended too, it has seen none of that, but its sample is later than a busy node would explain.
func (a *account) addSuspension(processes []sample.Process, passed, late time.Duration) {
	switch {
	case a.ended || len(processes) == 0:
	case slices.ContainsFunc(processes, func(p sample.Process) bool { return p.FirstThread.State == 'T' }):
		a.Suspended += passed
	case late > 250*time.Millisecond:
		a.Suspended += late
	}
}

// addShare returns a process's share with some more time. Once the process is an orphan, all its time counts as such.
func (a *account) addShare(s share, more time.Duration, isOrphan bool) share {
	if isOrphan && !s.isOrphan {
		a.orphaned, s.isOrphan = a.orphaned+s.ran, true
	}
	if s.ran += more; s.isOrphan {
		a.orphaned += more
	}
	return s
}

func (a *account) addTimes(mask cpuset.CPUs, before, now times) {
	if now.ran < before.ran { // a new thread has taken the id of a thread that has ended
		before = times{}
	}
	i := slices.IndexFunc(a.Loads, func(load Load) bool { return load.Mask == mask })
	if i < 0 {
		i = len(a.Loads)
		a.Loads = append(a.Loads, Load{Mask: mask})
	}
	a.Loads[i].Ran += now.ran - before.ran
	a.Loads[i].Waited += now.waited - before.waited
	a.ran += now.ran - before.ran
	a.Busiest = max(a.Busiest, now.ran)
}

// end takes the kernel's totals, which include what came after the last sample, but lack the processes that nobody
// waited for. The peak memory in the totals includes the agent's own from before the exec, and so says nothing about
// the rank unless it is higher than agentPeak.
func (a *account) end(at time.Time, totals syscall.Rusage, agentPeak int64) {
	a.Wall = max(a.Wall, at.Sub(a.begun))
	a.ended, a.collected = true, time.Duration(totals.Utime.Nano()+totals.Stime.Nano())
	for _, p := range a.processes {
		a.shares[p.PID] = a.addShare(a.shares[p.PID], 0, p.Exists())
	}
	if peak := totals.Maxrss * kib; peak > agentPeak || a.PeakMemory == 0 {
		a.PeakMemory = max(a.PeakMemory, peak)
	}
}
