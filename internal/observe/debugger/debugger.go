// Package debugger tells a parallel debugger which process runs each rank's program, and holds those processes while
// the debugger attaches. It covers the ranks that a job begins with, and not spawned ones.
package debugger

import (
	"sync"

	"gorun/internal/observe"
	"gorun/internal/sys/environ"
	"gorun/placement"
)

// Name is the observer's.
const Name observe.Name = "debugger"

// Hold asks a node, before its ranks start, to hold them and to report them only once they are all held.
type Hold struct{}

// Release lets the held ranks go.
type Release struct{}

// A Report has all of a node's ranks the first time, and later those whose process has changed.
type Report struct {
	Processes []Process
	// Missed are the ranks that ended before they could be held.
	Missed []int
}

// A Process is the one that runs a rank's program.
type Process struct {
	Rank placement.RankID
	PID  int
	Path string
}

// Awaited names the ranks that have not been held long after their start.
type Awaited struct{ Ranks []int }

// Refusal says why a node cannot hold its ranks.
type Refusal struct{ Reason string }

// A rank is what a node knows of one of its ranks.
type rank struct {
	observe.Task
	process Process
	// settled says that the process is known to be the program, until the rank next enters MPI.
	settled      bool
	inMPI, ended bool
}

// A watcher is the node's part. Its lock covers all of it, since sockets, timers and MPI's servers call it too.
type watcher struct {
	node observe.Node

	mu    sync.Mutex
	ranks map[placement.RankID]*rank
	// size is the number of the node's ranks, once the first is about to start.
	size, started int
	// gate is nil unless the ranks are, or have been, held.
	gate *gate
	following
}

// Watch returns the node's part.
func Watch(node observe.Node) observe.Hooks {
	w := &watcher{node: node, ranks: map[placement.RankID]*rank{}}
	return observe.Hooks{
		Environ: w.onStarting, Started: w.onStarted, EnteredMPI: w.onEnteredMPI, Exited: w.onExited, Asked: w.onAsked,
		Stopped: w.onStopped,
	}
}

// If a tool sets MPIR_being_debugged in a rank, Open MPI 4 waits in MPI_Init to be released by its own mpirun. This
// variable replaces that wait by a sleep of 0 s, and has no other effect. Every job gets it, since a tool may attach.
const skipOpenMPIsWait = "ORTE_TEST_DEBUGGER_SLEEP=0"

// onStarting notes the rank already, since it may enter MPI before onStarted is called.
func (w *watcher) onStarting(task observe.Task, env []string) []string {
	env = environ.Default(env, skipOpenMPIsWait)
	if isSpawned := int(task.ID) != task.Position.Rank; isSpawned { // only the first world's ids start at 0
		return env
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.size, w.ranks[task.ID] = task.LocalSize, &rank{Task: task}
	if w.gate == nil {
		return env
	}
	return environ.Set(env, w.gate.variable())
}

func (w *watcher) onStarted(task observe.Task) {
	w.mu.Lock()
	defer w.mu.Unlock()
	r := w.ranks[task.ID]
	if r == nil {
		return
	}
	r.Task, r.process = task, Process{Rank: task.ID, PID: task.PID, Path: tidy(task.Application)}
	if w.started++; w.started < w.size {
		return
	}
	if w.gate != nil {
		w.beginHolding()
	} else {
		w.reportAll()
		w.followAfter(firstLook)
	}
}

func (w *watcher) onEnteredMPI(id placement.RankID) {
	w.mu.Lock()
	r, g := w.ranks[id], w.gate
	isLast := false
	if r != nil {
		r.inMPI = true
		if g != nil && !g.isReleased() {
			isLast = w.arrive(r)
		} else {
			r.settled = false
			w.followAfter(lull)
		}
	}
	w.mu.Unlock()
	// To wait here stops libpmix's one thread, which the node's other ranks need to get this far. So only the last rank
	// waits here, and the others wait for it in MPI_Init.
	if isLast {
		<-g.released
	}
}

func (w *watcher) onExited(exit *observe.Exit) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r := w.ranks[exit.ID]; r != nil {
		r.ended = true
		if w.gate != nil && !w.gate.isReleased() {
			w.arrive(r)
		}
	}
}

func (w *watcher) onAsked(question any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch question.(type) {
	case Hold:
		var err error
		if w.gate, err = newGate(); err != nil {
			w.node.Report(Refusal{Reason: err.Error()})
		}
	case Release:
		w.gate.release()
		w.followAfter(firstLook)
	}
}

func (w *watcher) onStopped() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopFollowing()
	if w.gate != nil {
		w.gate.close()
	}
}

func (w *watcher) reportAll() {
	report := Report{Processes: make([]Process, 0, len(w.ranks))}
	for _, r := range w.ranks {
		report.Processes = append(report.Processes, r.process)
		if r.ended {
			report.Missed = append(report.Missed, int(r.ID))
		}
	}
	w.node.Report(report)
}
