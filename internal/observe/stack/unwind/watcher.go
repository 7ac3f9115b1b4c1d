package unwind

import (
	"context"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	"gorun/internal/lists"
	"gorun/internal/observe"
	"gorun/internal/observe/sample"
	"gorun/internal/observe/stack"
	"gorun/internal/sys/environ"
	"gorun/placement"
)

// The variables that libgorun.so reads in preload/signals.c.
const agentVariable, holdVariable = "GORUN_AGENT_PID", "GORUN_HOLD_SIGTERM"

// A watcher reads the stacks of a node's ranks.
type watcher struct {
	node    observe.Node
	running map[placement.RankID]bool
	// stopReading ends any reading of stacks that is under way, and waits until its answer has been sent.
	stopReading func()
}

// Watch answers each stack.Question with a stack.Answer. Until it is asked, it reads nothing.
func Watch(node observe.Node) observe.Hooks {
	w := &watcher{node: node, running: map[placement.RankID]bool{}, stopReading: func() {}}
	return observe.Hooks{
		Environ: w.environ,
		Started: func(task observe.Task) { w.running[task.ID] = true },
		Exited:  func(exit *observe.Exit) { delete(w.running, exit.ID) },
		Asked:   func(question any) { w.answer(question.(stack.Question)) },
		Killed:  func() { w.stopReading() }, // the agent cannot collect a rank that an unwinder traces
		Stopped: func() { w.stopReading() },
	}
}

// environ has libgorun.so let the agent's children trace the rank, and hold SIGTERM back if the job wants that.
func (w *watcher) environ(_ observe.Task, env []string) []string {
	env = environ.Set(environ.Unset(env, holdVariable), agentVariable+"="+strconv.Itoa(os.Getpid()))
	if w.node.HoldSIGTERM {
		env = append(env, holdVariable+"=1")
	}
	return env
}

// answer works in the background, so that the agent serves the job meanwhile.
func (w *watcher) answer(question stack.Question) {
	w.stopReading() // a thread can have only one tracer
	ranks := slices.Collect(maps.Keys(w.running))
	ctx, cancel := context.WithTimeout(context.Background(), question.Within)
	done := make(chan struct{})
	w.stopReading = func() {
		cancel()
		<-done
	}
	go func() {
		defer close(done)
		w.node.Report(stack.Answer{Serial: question.Serial, Snapshot: takeOf(ctx, w.node.Sample(), ranks)})
	}()
}

// takeOf reads the stacks of those of the ranks that have a living process in the sample.
func takeOf(ctx context.Context, s sample.Sample, ranks []placement.RankID) stack.Snapshot {
	paused := crowd(s, ranks)
	for process := range paused {
		process.Signal(syscall.SIGSTOP)
		defer process.Signal(syscall.SIGCONT)
	}
	var targets []Target
	for _, rank := range ranks {
		living := lists.Filter(s.Ranks[rank], func(p sample.Process) bool { return !p.IsZombie() })
		if len(living) > 0 {
			program := sample.Principal(living)
			targets = append(targets, Target{Rank: rank, Process: program, paused: paused[program.Identity]})
		}
	}
	return Take(ctx, targets)
}

// crowd returns the ranks' running processes if they far outnumber the CPUs, and else none. The kernel shares time
// out by session, so ranks that poll would leave the agent and all its unwinders the share of a single rank.
func crowd(s sample.Sample, ranks []placement.RankID) map[sample.Identity]bool {
	busy := map[sample.Identity]bool{}
	for _, rank := range ranks {
		for _, p := range s.Ranks[rank] {
			if p.FirstThread.State == 'R' {
				busy[p.Identity] = true
			}
		}
	}
	if len(busy) <= 2*runtime.NumCPU() {
		return nil
	}
	return busy
}
