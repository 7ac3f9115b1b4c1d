package debugger

import (
	"time"

	"gorun/internal/lists"
	"gorun/internal/observe/sample"
	"gorun/internal/sys/executable"
)

// This file keeps the report right for ranks behind wrappers, since a debugger that attaches to a running job reads
// the table without asking. It looks for such a rank's program when the rank enters MPI, and until then at ever longer
// intervals. A job whose command is plainly the program is never sampled.

const (
	firstLook, longestPause = time.Second, time.Minute
	// lull is how long no rank must have entered MPI before a look, so that one look serves a whole node's start.
	lull = 100 * time.Millisecond
)

type following struct {
	nextLook *time.Timer
	pause    time.Duration
	stopped  bool
	// commands has what is known of each command that has been examined.
	commands map[string]command
}

type command struct{ usesMPI, startsOthers bool }

func (w *watcher) followAfter(delay time.Duration) {
	if w.stopped {
		return
	}
	if w.nextLook == nil {
		w.nextLook = time.AfterFunc(delay, w.look)
	} else {
		w.nextLook.Reset(delay)
	}
}

func (f *following) stopFollowing() {
	f.stopped = true
	if f.nextLook != nil {
		f.nextLook.Stop()
	}
}

// mayBeWrapped goes by what the rank's command can do, since no list has every wrapper.
func (f *following) mayBeWrapped(r *rank) bool {
	c, known := f.commands[r.Command]
	if !known {
		file := executable.Read(r.Command)
		c.usesMPI = len(file.MPILibraries()) > 0
		c.startsOthers = isWrapper(r.Command) || len(file.Interpreter) > 0 || !c.usesMPI && callsExec(r.Command)
		if f.commands == nil {
			f.commands = map[string]command{}
		}
		f.commands[r.Command] = c
	}
	return c.startsOthers || r.inMPI && !c.usesMPI || r.Command != r.Application
}

func (w *watcher) look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped || w.started < w.size { // the last start brings another look
		return
	}
	again := false
	changed := w.find(func(r *rank) bool {
		unsettled := !r.settled && !r.ended && w.mayBeWrapped(r)
		r.settled = r.settled || r.inMPI
		again = again || unsettled && !r.inMPI
		return unsettled
	})
	if changed != nil {
		w.node.Report(Report{Processes: changed})
	}
	if again {
		w.pause = min(max(2*w.pause, firstLook), longestPause)
		w.followAfter(w.pause)
	}
}

// find looks for the programs of the chosen ranks, and returns those that have changed.
func (w *watcher) find(chosen func(*rank) bool) (changed []Process) {
	var processes sample.Sample
	for id, r := range w.ranks {
		if !chosen(r) {
			continue
		}
		if processes.Ranks == nil {
			processes = w.node.Sample()
		}
		living := lists.Filter(processes.Ranks[id], func(p sample.Process) bool { return !p.IsZombie() })
		if len(living) == 0 {
			continue
		}
		if found := processOf(id, sample.Principal(living).PID); found != r.process {
			r.process, changed = found, append(changed, found)
		}
	}
	return changed
}
