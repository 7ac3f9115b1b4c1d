package verify

import (
	"cmp"
	"path/filepath"
	"sync"
	"time"

	"gorun/internal/observe"
	"gorun/internal/observe/sample"
	"gorun/internal/sys/procfs"
)

// A watcher checks the ranks of one node.
type watcher struct {
	node observe.Node

	mu    sync.Mutex
	ranks []*watched // in the order of their starts

	// The rest belongs to the sampler's goroutine, until the job has stopped.
	reader     *Reader
	turns      turns
	pace       pacer
	hasSampled bool
	// need is that of the rank that most needed another sample after the last one.
	need urgency
}

// Watch checks where the threads of a node's ranks run, and sends one Report when the job stops.
func Watch(node observe.Node) observe.Hooks {
	w := &watcher{node: node, reader: NewReader(), pace: pacer{credit: maxCredit, allowance: startAllowance}}
	return observe.Hooks{Started: w.started, Sampled: w.sampled, Pause: w.pause, Stopped: w.stopped}
}

func (w *watcher) started(task observe.Task) {
	rank := newWatched(target{
		Expectation: Expectation{
			Rank: task.ID, Host: task.Host, Program: filepath.Base(task.Application),
			Topology: w.node.Topology, Mask: task.Mask, Owned: task.Owned, Places: task.OpenMP.Places,
			Spare: task.Spare, Borrowable: task.Borrowable,
		},
		Command:     resolved(task.Command),
		Application: resolved(task.Application),
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ranks = append(w.ranks, rank)
}

// resolved returns a path as the kernel will report it.
func resolved(path string) string {
	target, _ := filepath.EvalSymlinks(path)
	return cmp.Or(target, path)
}

func (w *watcher) sampled(s sample.Sample) {
	w.mu.Lock()
	ranks := w.ranks
	w.mu.Unlock()
	readings := w.reader.Read(s)
	w.hasSampled, w.need = true, decided
	var running []*watched
	for _, rank := range ranks {
		if reading, alive := readings[rank.Rank]; alive {
			rank.add(reading)
			w.need, running = max(w.need, rank.urgency()), append(running, rank)
		}
	}
	w.turns.add(running, procfs.IdleTimes)
}

func (w *watcher) pause(cost time.Duration) time.Duration {
	if !w.hasSampled {
		return firstPause
	}
	return w.pace.pause(cost, w.need)
}

func (w *watcher) stopped() {
	var report Report
	for _, rank := range w.ranks {
		ofRank := rank.report()
		if finding, found := w.turns.finding(rank, ofRank.Program); found {
			ofRank.Add(finding)
		}
		report = append(report, ofRank)
	}
	if len(report) > 0 {
		w.node.Report(report)
	}
}
