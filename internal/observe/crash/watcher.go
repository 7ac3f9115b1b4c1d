package crash

import (
	"path/filepath"
	"strconv"

	"gorun/internal/observe"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/procfs"
	"gorun/placement"
)

// A watcher explains why a node's ranks have died.
type watcher struct {
	node     observe.Node
	examiner *examiner
	// unasked has the pid of each running rank that has not been told to end. Once a rank has been told, its death
	// says nothing about why the job has failed.
	unasked map[placement.RankID]int
	// ending is set once the ranks have been told to end.
	ending  bool
	records map[placement.RankID]*record
}

// Watch adds an explanation to the exit of each rank that has died, and answers a Question with an Answer.
func Watch(node observe.Node) observe.Hooks {
	w := &watcher{
		node: node, examiner: newExaminer(),
		unasked: map[placement.RankID]int{}, records: map[placement.RankID]*record{},
	}
	return observe.Hooks{
		Environ: w.environ, Started: w.started,
		Ending: w.aboutToEnd, Killed: w.killed, Exited: w.exited, Asked: w.asked,
	}
}

func (w *watcher) recordPath(rank placement.RankID) string {
	return filepath.Join(w.node.Dir, "crash-"+strconv.Itoa(int(rank)))
}

func (w *watcher) environ(task observe.Task, env []string) []string {
	return environ.Set(env, recordVariable+"="+w.recordPath(task.ID))
}

func (w *watcher) started(task observe.Task) {
	if !w.ending {
		w.unasked[task.ID] = task.PID
	}
}

// aboutToEnd leaves only the ranks that are already gone, or going, to be explained.
func (w *watcher) aboutToEnd() {
	w.ending = true
	for rank, pid := range w.unasked {
		if !procfs.IsEnding(pid) {
			delete(w.unasked, rank)
		}
	}
}

func (w *watcher) killed() {
	w.ending = true
	clear(w.unasked)
}

// exited leaves the stack for later: while that was being resolved, other ranks could fail and take the blame.
func (w *watcher) exited(exit *observe.Exit) {
	if _, unasked := w.unasked[exit.ID]; !unasked {
		return
	}
	delete(w.unasked, exit.ID)
	d := death{
		pid: exit.PID, program: exit.Application, directory: exit.Dir,
		status: exit.Status, peakBytes: exit.Totals.Maxrss << 10, recordPath: w.recordPath(exit.ID),
	}
	lines, withStack := w.examiner.explain(d)
	exit.Event.Explanation, exit.Event.Crashed, exit.Event.HasStack = lines, d.isOwn(withStack), withStack != nil
	w.records[exit.ID] = withStack
}

func (w *watcher) asked(question any) {
	rank := question.(Question).Rank
	if r := w.records[rank]; r != nil {
		w.node.Go(func() { w.node.Report(Answer{Rank: rank, Lines: r.stack()}) })
	}
}
