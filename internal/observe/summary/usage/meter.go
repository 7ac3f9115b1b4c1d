package usage

import (
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"gorun/internal/node/cgroup"
	"gorun/internal/observe"
	"gorun/internal/observe/sample"
	"gorun/internal/observe/summary/waits"
	"gorun/internal/rank/preload"
	"gorun/internal/sys/executable"
	"gorun/internal/sys/process"
	"gorun/internal/sys/procfs"
	"gorun/placement"
)

// A remote node sends its figures ever less often, at intervals between these bounds.
const shortestReportInterval, longestReportInterval = 500 * time.Millisecond, time.Minute

// A meter keeps an account for each rank of a node.
type meter struct {
	node observe.Node
	stop chan struct{}
	// reporting waits for the goroutine that sends the figures now and then.
	reporting sync.WaitGroup

	mu sync.Mutex
	// figures are those of the node as a whole. The ranks' are in the accounts.
	figures  Node
	begun    time.Time     // when the first rank started
	lastAt   time.Duration // the time of the latest sample, by the sampler's clock
	accounts []*account
	records  map[placement.RankID]*waits.Records
	// lacksMPI has the ranks that run with gorun's library, and have not started MPI.
	lacksMPI map[placement.RankID]bool
	finder   executable.Finder
	// groupUse reads how much memory is in use in the cgroup that sets the limit, or on the node if none does.
	groupUse func() int64
	masks    process.MaskReader
	turn     int // the index of the account whose memory was last located
}

// Watch measures what a node's ranks use, and reports it as a Node when the job stops.
func Watch(node observe.Node) observe.Hooks {
	m := &meter{node: node, stop: make(chan struct{}), groupUse: nodeUse}
	m.records, m.lacksMPI = map[placement.RankID]*waits.Records{}, map[placement.RankID]bool{}
	m.figures.MemoryLimit = bytesOf(procfs.Text("/proc/meminfo"), "MemTotal")
	if group := cgroup.TightestMemory(); group.Limit > 0 && group.Limit < m.figures.MemoryLimit {
		m.figures.MemoryLimit, m.figures.ByCgroup, m.groupUse = group.Limit, true, group.Use
	}
	return observe.Hooks{
		Environ: m.environ, Started: m.started, EnteredMPI: m.enteredMPI,
		Sampled: m.sampled, Exited: m.exited, Stopped: m.stopped,
		// The kernel's totals will lack a program whose wrapper dies first, so a last sample is taken.
		Ending: func() { m.sampled(node.Sample()) },
	}
}

func nodeUse() int64 {
	info := procfs.Text("/proc/meminfo")
	return bytesOf(info, "MemTotal") - bytesOf(info, "MemFree")
}

func (m *meter) environ(task observe.Task, env []string) []string {
	records, err := waits.NewRecords()
	if err != nil {
		return env // the summary says that the rank's waits are unknown
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.records[task.ID] = records
	m.lacksMPI[task.ID] = m.node.ServesMPI && preload.Reaches(&m.finder, task.Application, env)
	return records.Environ(env)
}

func (m *meter) enteredMPI(rank placement.RankID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.lacksMPI, rank)
}

func (m *meter) started(task observe.Task) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.accounts = append(m.accounts,
		&account{RankUsage: RankUsage{ID: task.ID}, pid: task.PID, begun: task.Begun, cpus: task.Mask.Len()})
	if len(m.accounts) > 1 {
		return
	}
	m.begun = time.Now()
	if len(m.node.Topology.NUMANodes) > 1 {
		go m.repeat(sample.UsualPause(0), func() time.Duration { return sample.UsualPause(sample.Cost(m.locateNext)) })
	}
	if m.node.Remote { // so that some figures remain if the node is lost
		m.reporting.Go(func() { m.repeat(shortestReportInterval, m.reportMeanwhile) })
	}
}

// reportMeanwhile sends the figures of a job that is still running, and returns the interval until the next time.
func (m *meter) reportMeanwhile() time.Duration {
	m.report()
	return min(max(time.Since(m.begun)/2, shortestReportInterval), longestReportInterval)
}

// repeat does some work after each pause, until the job stops. The work returns the next pause.
func (m *meter) repeat(pause time.Duration, work func() time.Duration) {
	for ; ; pause = work() {
		select {
		case <-m.stop:
			return
		case <-time.After(pause):
		}
	}
}

func (m *meter) sampled(s sample.Sample) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s.At < m.lastAt { // the sample for Ending has overtaken this one
		return
	}
	passed := s.At - m.lastAt
	m.lastAt = s.At
	for _, a := range m.accounts {
		a.addSuspension(s.Ranks[a.ID], passed, s.Late)
		a.add(s.Ranks[a.ID], &m.masks)
		if len(a.processes) > 0 {
			m.figures.Sampled = time.Since(m.begun)
		}
	}
	// After a fork, parent and child both count the pages that they still share. The cgroup counts them once.
	if held := m.held(); held > m.figures.PeakMemory {
		m.figures.PeakMemory = max(m.figures.PeakMemory, min(held, m.groupUse()))
	}
}

// held returns the ranks' memory as of the last sample. It counts shared memory once, since the ranks map each
// other's segments.
func (m *meter) held() int64 {
	var private, shared int64
	for _, a := range m.accounts {
		private += a.memory.private
		shared = max(shared, a.memory.shared)
	}
	return private + shared
}

func (m *meter) exited(exit *observe.Exit) {
	m.mu.Lock()
	defer m.mu.Unlock()
	a := m.accounts[slices.IndexFunc(m.accounts, func(a *account) bool { return a.ID == exit.ID })]
	peakBefore := a.PeakMemory
	a.end(exit.At, exit.Totals, memoryOf(os.Getpid()).peak)
	// A leak goes on after the last sample, so the node's peak may have grown with the rank's.
	if growth := a.PeakMemory - peakBefore; growth > 0 {
		held := a.PeakMemory - a.mostFiles
		if exit.Status.Signal() == syscall.SIGKILL { // as for want of memory, while the other ranks still held theirs
			held = max(held, m.held()+growth)
		}
		m.figures.PeakMemory = max(m.figures.PeakMemory, min(held, m.figures.MemoryLimit))
	}
}

// report sends the figures so far.
func (m *meter) report() {
	m.mu.Lock()
	defer m.mu.Unlock()
	figures := m.figures
	for _, a := range m.accounts {
		used := a.used()
		if records := m.records[a.ID]; records != nil && !used.WasSuspended() {
			used.Waits = records.Times(waits.Rank{
				Begun: a.begun, Wall: used.Wall, CPU: used.CPU, CPUs: a.cpus, LacksMPI: m.lacksMPI[a.ID],
			})
		}
		figures.Ranks = append(figures.Ranks, used)
	}
	if len(figures.Ranks) > 0 {
		m.node.Report(figures)
	}
}

func (m *meter) stopped() {
	close(m.stop)
	m.reporting.Wait() // so that the final figures are the last to be sent
	m.report()
	for _, records := range m.records {
		records.Close()
	}
}
