package observe

import (
	"slices"
	"sync"
	"time"

	"gorun/internal/observe/sample"
	"gorun/internal/protocol"
	"gorun/placement"
)

// A Watch calls the hooks of the observers that watch one job on one node. The agent's goroutine owns it.
type Watch struct {
	names []Name
	hooks []Hooks // in the order of names

	sampler *sample.Sampler
	readers []sample.Reader
	// stopSampling is nil until the first rank starts, and stays nil if there are no readers.
	stopSampling func()
	background   sync.WaitGroup
}

// NewWatch sets up the observers that watch every job, and those that are named. It provides the node's functions.
func NewWatch(observers []Observer, named []string, node Node, report func(protocol.Event)) *Watch {
	w := &Watch{sampler: sample.NewSampler()}
	node.Sample, node.Go = w.sampler.Sample, w.background.Go
	for _, observer := range observers {
		name := string(observer.Name)
		if observer.Watch == nil || !observer.Always && !slices.Contains(named, name) {
			continue
		}
		node.Report = func(message any) {
			observer.mustList(message)
			report(protocol.Observed{Observer: name, Report: message})
		}
		hooks := observer.Watch(node)
		w.names, w.hooks = append(w.names, observer.Name), append(w.hooks, hooks)
		if hooks.Pause == nil {
			hooks.Pause = sample.UsualPause
		}
		if hooks.Sampled != nil {
			w.readers = append(w.readers, sample.Reader{Sampled: hooks.Sampled, Pause: hooks.Pause})
		}
	}
	return w
}

// Environ returns a rank's environment with the observers' changes.
func (w *Watch) Environ(task Task, env []string) []string {
	for _, hooks := range w.hooks {
		if hooks.Environ != nil {
			env = hooks.Environ(task, env)
		}
	}
	return env
}

// Started announces a rank whose pid was its own at the time seenAt. The marks are as in [sample.Root].
func (w *Watch) Started(task Task, seenAt time.Time, marks []string) {
	for _, hooks := range w.hooks {
		if hooks.Started != nil {
			hooks.Started(task)
		}
	}
	// Only now can the rank appear in a sample, so no observer meets a rank there that it does not know.
	w.sampler.Add(sample.Root{Rank: task.ID, PID: task.PID, SeenAt: seenAt, Marks: marks})
	if w.stopSampling == nil && len(w.readers) > 0 {
		w.stopSampling = w.sampler.Feed(w.readers...)
	}
}

// EnteredMPI announces that a rank is in MPI_Init. It may be called on any goroutine.
func (w *Watch) EnteredMPI(rank placement.RankID) {
	for _, hooks := range w.hooks {
		if hooks.EnteredMPI != nil {
			hooks.EnteredMPI(rank)
		}
	}
}

// Sample finds the ranks' processes now.
func (w *Watch) Sample() sample.Sample { return w.sampler.Sample() }

// Ending announces a signal that asks the ranks to end.
func (w *Watch) Ending() { w.each(func(hooks Hooks) func() { return hooks.Ending }) }

// Killed says that the ranks have been sent SIGKILL.
func (w *Watch) Killed() { w.each(func(hooks Hooks) func() { return hooks.Killed }) }

// Exited announces the end of a rank, and returns the event for the coordinator.
func (w *Watch) Exited(exit Exit) protocol.Exited {
	w.sampler.Ended(exit.ID, exit.At)
	for _, hooks := range w.hooks {
		if hooks.Exited != nil {
			hooks.Exited(&exit)
		}
	}
	return exit.Event
}

// Ask passes a question on to the observer that it is for.
func (w *Watch) Ask(ask protocol.Ask) {
	if i := slices.Index(w.names, Name(ask.Observer)); i >= 0 && w.hooks[i].Asked != nil {
		w.hooks[i].Asked(ask.Question)
	}
}

// Stop ends the sampling, and has the observers send their last reports.
func (w *Watch) Stop() {
	if w.stopSampling != nil {
		w.stopSampling()
	}
	w.each(func(hooks Hooks) func() { return hooks.Stopped })
}

// Wait waits for the work that observers have left in the background.
func (w *Watch) Wait() { w.background.Wait() }

// each calls one of the hooks that take no arguments, for every observer that has set it.
func (w *Watch) each(choose func(Hooks) func()) {
	for _, hooks := range w.hooks {
		if hook := choose(hooks); hook != nil {
			hook()
		}
	}
}
