package usage

import (
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gorun/internal/node/cgroup"
	"gorun/internal/sys/process"
	"gorun/internal/sys/procfs"
	"gorun/placement"
	"gorun/placement/cpuset"
)

const (
	shortestPause = 200 * time.Millisecond
	// pauseRatio is how many times longer than its work each of the two loops pauses, so that together they take
	// at most 2/pauseRatio of a core.
	pauseRatio = 300
	// worthLocating is the least private memory whose NUMA nodes are looked up.
	worthLocating = 32 << 20
)

// A Meter samples the ranks of a node in the background.
type Meter struct {
	stop chan struct{}

	mu       sync.Mutex
	node     Node // without Ranks
	begun    time.Time
	accounts []*account
	// groupUse reads how much memory the cgroup that sets the limit holds, or else the node.
	groupUse func() int64
	masks    process.MaskReader
	turn     int // the account that was last located
}

// Start returns a meter with no ranks, which must be stopped. With numa, it also finds where their memory lies.
func Start(numa bool) *Meter {
	m := &Meter{stop: make(chan struct{}), begun: time.Now(), groupUse: nodeUse}
	m.node.MemoryLimit = bytesOf(procfs.Text("/proc/meminfo"), "MemTotal")
	if group := cgroup.TightestMemory(); group.Limit > 0 && group.Limit < m.node.MemoryLimit {
		m.node.MemoryLimit, m.node.ByCgroup, m.groupUse = group.Limit, true, group.Use
	}
	go m.repeat(m.Sample)
	if numa {
		go m.repeat(m.locateNext)
	}
	return m
}

func nodeUse() int64 {
	info := procfs.Text("/proc/meminfo")
	return bytesOf(info, "MemTotal") - bytesOf(info, "MemFree")
}

// Watch adds a rank that was started at the given time, and leads a session.
func (m *Meter) Watch(rank placement.RankID, pid int, begun time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.accounts = append(m.accounts, &account{Rank: Rank{ID: rank}, session: pid, begun: begun})
}

// An End is what the kernel tells of a process that has ended.
type End struct {
	At     time.Time
	Totals syscall.Rusage
	Killed bool // by SIGKILL, as for want of memory
}

// Ended closes a rank's account.
func (m *Meter) Ended(rank placement.RankID, end End) {
	m.mu.Lock()
	defer m.mu.Unlock()
	a := m.accounts[slices.IndexFunc(m.accounts, func(a *account) bool { return a.ID == rank })]
	peakBefore := a.PeakMemory
	a.end(end.At, end.Totals, memoryOf(os.Getpid()).peak)
	// A leak goes on after the last sample.
	if growth := a.PeakMemory - peakBefore; growth > 0 {
		held := a.PeakMemory - a.mostFiles
		if end.Killed {
			held = max(held, m.held()+growth)
		}
		m.node.PeakMemory = max(m.node.PeakMemory, min(held, m.node.MemoryLimit))
	}
}

// Sample reads every rank now.
func (m *Meter) Sample() {
	m.mu.Lock()
	defer m.mu.Unlock()
	sessions := map[int][]int{}
	for pid, session := range process.Sessions() {
		sessions[session] = append(sessions[session], pid)
	}
	for _, a := range m.accounts {
		a.sample(sessions[a.session], &m.masks)
		if len(a.pids) == 0 {
			a.session = -1 // its id is free for another's use
		} else {
			m.node.Sampled = time.Since(m.begun)
		}
	}
	// After a fork, parent and child both count the pages that they still share. The group counts them once.
	if held := m.held(); held > m.node.PeakMemory {
		m.node.PeakMemory = max(m.node.PeakMemory, min(held, m.groupUse()))
	}
}

// held counts shared memory once, since the ranks map each other's.
func (m *Meter) held() int64 {
	var private, shared int64
	for _, a := range m.accounts {
		private += a.memory.private
		shared = max(shared, a.memory.shared)
	}
	return private + shared
}

// locateNext finds the NUMA nodes of one rank's memory. For that the kernel walks every page, so it holds no lock.
func (m *Meter) locateNext() {
	a, pids := m.nextToLocate()
	if a == nil {
		return
	}
	resident := map[cpuset.NUMANode]int64{}
	for _, pid := range pids {
		addResident(resident, procfs.Text(procfs.Path(pid, "numa_maps")))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	// The kernel may move pages, so a later look is better, unless the rank has freed much since.
	if total(resident) >= total(a.Resident)*9/10 {
		a.Resident = resident
	}
}

func (m *Meter) nextToLocate() (*account, []int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	large := func(pid int) bool { return memoryOf(pid).private >= worthLocating } // the last sample may be old
	for range m.accounts {
		m.turn = (m.turn + 1) % len(m.accounts)
		if a := m.accounts[m.turn]; slices.ContainsFunc(a.pids, large) {
			return a, a.pids
		}
	}
	return nil, nil
}

func total(resident map[cpuset.NUMANode]int64) (sum int64) {
	for _, bytes := range resident {
		sum += bytes
	}
	return sum
}

// Read returns the figures so far.
func (m *Meter) Read() Node {
	m.mu.Lock()
	defer m.mu.Unlock()
	node := m.node
	for _, a := range m.accounts {
		rank := a.Rank
		rank.Loads = slices.Clone(rank.Loads)
		node.Ranks = append(node.Ranks, rank)
	}
	return node
}

// Stop ends the sampling, without waiting for it.
func (m *Meter) Stop() { close(m.stop) }

func (m *Meter) repeat(work func()) {
	for pause := shortestPause; ; pause = pauseAfter(cost(work)) {
		select {
		case <-m.stop:
			return
		case <-time.After(pause):
		}
	}
}

func pauseAfter(cost time.Duration) time.Duration { return max(shortestPause, pauseRatio*cost) }

// cost is in CPU time, which a busy node does not inflate.
func cost(work func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &before) // every Linux has this clock
	work()
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &after)
	return time.Duration(after.Nano() - before.Nano())
}
