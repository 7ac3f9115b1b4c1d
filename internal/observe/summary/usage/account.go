package usage

import (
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
	begun     time.Time
	ran       time.Duration // the sum of the Loads
	mostFiles int64         // the most bytes of files that the rank has had resident

	// As of the last sample.
	processes []sample.Process
	threads   map[int]times
	memory    memory
}

// add reads the processes that the rank has now.
func (a *account) add(processes []sample.Process, masks *process.MaskReader) {
	a.processes = processes
	threads := make(map[int]times, len(a.threads))
	var sum memory
	for _, p := range processes {
		m := memoryOf(p.PID)
		// A rank's processes mostly map the same files and segments.
		sum = memory{sum.private + m.private, max(sum.shared, m.shared), max(sum.files, m.files), max(sum.peak, m.peak)}
		for _, tid := range p.TIDs {
			now, alive := timesOf(p.PID, tid)
			if mask, err := masks.Read(tid); alive && err == nil {
				threads[tid] = now
				a.addTimes(mask, a.threads[tid], now)
			}
		}
	}
	a.threads, a.memory = threads, sum
	a.mostFiles = max(a.mostFiles, sum.files)
	a.PeakMemory = max(a.PeakMemory, sum.peak, sum.private+sum.shared+sum.files)
	// The program behind a wrapper can outlive the wrapper.
	if len(processes) > 0 {
		a.Wall = time.Since(a.begun)
	}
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
	a.CPU = max(a.CPU, a.ran)
	a.Busiest = max(a.Busiest, now.ran)
}

// end takes the kernel's totals, which include what came after the last sample, but lack the processes that nobody
// waited for. The peak memory in the totals includes the agent's own from before the exec, and so says nothing about
// the rank unless it is higher than agentPeak.
func (a *account) end(at time.Time, totals syscall.Rusage, agentPeak int64) {
	a.Wall = max(a.Wall, at.Sub(a.begun))
	a.CPU = max(a.CPU, time.Duration(totals.Utime.Nano()+totals.Stime.Nano()))
	if peak := totals.Maxrss * kib; peak > agentPeak || a.PeakMemory == 0 {
		a.PeakMemory = max(a.PeakMemory, peak)
	}
}
