package verify

import (
	"runtime"
	"sync"
	"time"

	"gorun/internal/lists"
	"gorun/internal/sys/procfs"

	"golang.org/x/sys/unix"
)

// A Watcher samples the ranks of a node in the background.
type Watcher struct {
	mu      sync.Mutex
	ranks   []*watched
	sampler *Sampler
	turns   turns

	stop, stopped chan struct{}
}

// Start returns a watcher with no ranks, which must be stopped.
func Start() *Watcher {
	w := &Watcher{sampler: NewSampler(), stop: make(chan struct{}), stopped: make(chan struct{})}
	go w.run()
	return w
}

// Watch adds a rank that has just started.
func (w *Watcher) Watch(target Target) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ranks = append(w.ranks, newWatched(target))
}

// Stop returns the report on each rank, in the order that they were added.
func (w *Watcher) Stop() []RankReport {
	close(w.stop)
	<-w.stopped
	reports := lists.Map(w.ranks, (*watched).report)
	for i, rank := range w.ranks {
		if finding, found := w.turns.finding(rank, reports[i].Program); found {
			reports[i].Add(finding)
		}
	}
	return reports
}

func (w *Watcher) run() {
	defer close(w.stopped)
	pace := pacer{credit: maxCredit, allowance: startAllowance}
	for pause := firstPause; ; pause = pace.pause(w.sampleAll()) {
		select {
		case <-w.stop:
			return
		case <-time.After(pause):
		}
	}
}

// sampleAll samples every rank. Its cost is in CPU time, which a busy node does not inflate.
func (w *Watcher) sampleAll() (cost time.Duration, need urgency) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := threadTime()

	w.mu.Lock()
	ranks := w.ranks
	w.mu.Unlock()
	samples := w.sampler.Sample(lists.Map(ranks, func(s *watched) int { return s.PID })...)
	var running []*watched
	for _, s := range ranks {
		if sample, alive := samples[s.PID]; alive {
			s.add(sample)
			need, running = max(need, s.urgency()), append(running, s)
		}
	}
	w.turns.add(running, procfs.IdleTimes)
	return threadTime() - before, need
}

func threadTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // every Linux has this clock
	return time.Duration(now.Nano())
}

const (
	firstPause, quickPause, slowPause = 5 * time.Millisecond, 35 * time.Millisecond, 200 * time.Millisecond
	// slowRatio is how many times longer than a sample the slow pause after it lasts, at least.
	slowRatio = 200
	// A quick pause costs credit that it takes quickPrice slow ones to earn. So however a job
	// behaves, sampling takes (1 + 1/quickPrice) / thrift of a core in the long run.
	quickPrice = 4
	maxCredit  = 16 * quickPrice
	// A wrapper can take seconds to start its program. Waiting for it is paid from an allowance
	// of so many pauses per job, so that credit is left to judge the program with.
	startAllowance, startRatio = 200, 20
)

// urgency is how much a rank needs another sample.
type urgency uint8

const (
	decided urgency = iota
	undecided
	unseen // the application has yet to be observed
)

// A pacer samples quickly while something is undecided, as at the start, and slowly otherwise.
type pacer struct {
	credit, allowance int
	lastCost          time.Duration
}

func (p *pacer) pause(cost time.Duration, need urgency) time.Duration {
	// One costly sample, such as the first look at a large executable, should not cause a long pause.
	usual := min(cost, p.lastCost)
	p.lastCost = cost
	if need == unseen && p.allowance > 0 {
		p.allowance--
		return max(quickPause, startRatio*usual)
	}
	if need != decided && p.credit >= quickPrice {
		p.credit -= quickPrice
		return max(quickPause, 4*usual)
	}
	p.credit = min(p.credit+1, maxCredit)
	return max(slowPause, slowRatio*usual)
}
