package coordinator

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"gorun/internal/output"
	"gorun/internal/planner"
	"gorun/internal/protocol"
	"gorun/internal/queue"
	"gorun/internal/settings"
	"gorun/internal/sys/exitcode"
	"gorun/placement"
)

// recorder stands in for the agents, and notes each command with its time on the fake clock.
type recorder struct {
	start    time.Time
	commands []string
}

func (r *recorder) Send(_ placement.NodeID, command protocol.Command)        { r.Broadcast(command) }
func (r *recorder) Multicast(_ []placement.NodeID, command protocol.Command) { r.Broadcast(command) }

func (r *recorder) Broadcast(command protocol.Command) {
	name := reflect.TypeOf(command).Name()
	if signal, isSignal := command.(protocol.Signal); isSignal {
		name = unix.SignalName(signal.Number)
	}
	r.commands = append(r.commands, fmt.Sprint(time.Since(r.start), " ", name))
}

// A step is an event from the one node, a signal to the coordinator, or a pause.
type step struct {
	event  protocol.Event
	signal syscall.Signal
	pause  time.Duration
}

func TestShutdown(t *testing.T) {
	exit := func(rank placement.RankID, code int) step {
		return step{event: protocol.Exited{Rank: rank, Code: code}}
	}
	inMPI := func(rank placement.RankID) step { return step{event: protocol.Initialized{Rank: rank}} }
	var (
		ready, stopped  = step{event: protocol.Prepared{}}, step{event: protocol.Stopped{}}
		cancelled       = step{event: protocol.Signalled{Number: syscall.SIGTERM, InStep: true}}
		drained         = step{event: protocol.Drained{}}
		interrupt, term = step{signal: syscall.SIGINT}, step{signal: syscall.SIGTERM}
		second, minute  = step{pause: time.Second}, step{pause: time.Minute}
	)
	for name, test := range map[string]struct {
		job      Job
		steps    []step
		commands string
		status   int
	}{
		"success": {
			steps:    []step{ready, exit(0, 0), minute, exit(1, 0), stopped, drained},
			commands: "0s Start, 1m0s Finish",
		},
		"children that outlive the ranks are killed": {
			steps:    []step{ready, exit(0, 0), exit(1, 0), minute, stopped, drained},
			commands: "0s Start, 0s Finish, 500ms Kill",
		},
		"a failure leaves two seconds, and its status stays": {
			steps:    []step{ready, exit(1, 7), minute, exit(0, 9), stopped, drained},
			commands: "0s Start, 0s SIGTERM, 0s SIGCONT, 2s Kill, 1m0s Finish", status: 7,
		},
		"a signal leaves five": {
			steps:    []step{ready, interrupt, minute, stopped, drained},
			commands: "0s Start, 0s SIGINT, 0s SIGCONT, 5s Kill, 1m0s Finish", status: 130,
		},
		"the job's own grace": {
			job:      Job{Supervision: settings.Supervision{Grace: new(30 * time.Second)}},
			steps:    []step{ready, exit(0, 3), minute, stopped, drained},
			commands: "0s Start, 0s SIGTERM, 0s SIGCONT, 30s Kill, 1m0s Finish", status: 3,
		},
		"a timeout": {
			job:      Job{Supervision: settings.Supervision{Timeout: 10 * time.Second}},
			steps:    []step{ready, minute, stopped, drained},
			commands: "0s Start, 10s SIGTERM, 10s SIGCONT, 15s Kill, 1m0s Finish", status: 124,
		},
		"a second signal kills, unless it duplicates the first": {
			steps:    []step{ready, term, term, second, term, stopped, drained},
			commands: "0s Start, 0s SIGTERM, 0s SIGCONT, 1s Kill, 1s Finish", status: 143,
		},
		"a scheduler's signals are passed on, and only Ctrl-C kills": {
			job:      Job{SchedulerKills: true},
			steps:    []step{ready, term, minute, term, exit(0, 1), minute, interrupt, stopped, drained},
			commands: "0s Start, 0s SIGTERM, 0s SIGCONT, 1m0s SIGTERM, 2m0s Kill, 2m0s Finish", status: 143,
		},
		"a grace period holds against a scheduler": {
			job:      Job{SchedulerKills: true, Supervision: settings.Supervision{Grace: new(time.Second)}},
			steps:    []step{ready, term, minute, stopped, drained},
			commands: "0s Start, 0s SIGTERM, 0s SIGCONT, 1s Kill, 1m0s Finish", status: 143,
		},
		"so does a timeout": {
			job:      Job{SchedulerKills: true, Supervision: settings.Supervision{Timeout: time.Second}},
			steps:    []step{ready, term, minute, stopped, drained},
			commands: "0s Start, 0s SIGTERM, 0s SIGCONT, 6s Kill, 1m0s Finish", status: 143,
		},
		"Slurm's signal leaves all the time, although a rank died of it first": {
			steps:    []step{ready, exit(0, 143), cancelled, minute, exit(1, 0), stopped, drained},
			commands: "0s Start, 0s SIGTERM, 0s SIGCONT, 1m0s Finish", status: 143,
		},
		"and ranks that save their state succeed": {
			steps:    []step{ready, inMPI(0), cancelled, exit(0, 0), minute, exit(1, 0), stopped, drained},
			commands: "0s Start, 0s SIGTERM, 0s SIGCONT, 1m0s Finish",
		},
		"or give the job their highest status": {
			steps:    []step{ready, cancelled, exit(0, 1), minute, exit(1, 85), stopped, drained},
			commands: "0s Start, 0s SIGTERM, 0s SIGCONT, 1m0s Finish", status: 85,
		},
		"unless something was lost": {
			steps: []step{
				ready, cancelled, exit(0, 0), exit(1, 0), {event: protocol.Lost{}}, stopped, drained,
			},
			commands: "0s Start, 0s SIGTERM, 0s SIGCONT, 0s Finish", status: 143,
		},
		"an abort ends a checkpoint, whatever signal follows": {
			steps: []step{
				ready, cancelled, minute, {event: protocol.Aborted{Code: 7}}, cancelled, minute, stopped, drained,
			},
			commands: "0s Start, 0s SIGTERM, 0s SIGCONT, 1m2s Kill, 2m0s Finish", status: 7,
		},
		"so does a crash in MPI": {
			job:      Job{SchedulerKills: true},
			steps:    []step{ready, inMPI(1), term, minute, exit(1, 139), minute, stopped, drained},
			commands: "0s Start, 0s SIGTERM, 0s SIGCONT, 1m2s Kill, 2m0s Finish", status: 139,
		},
		"but not one that no rank waits for": {
			steps:    []step{ready, cancelled, exit(1, 139), minute, exit(0, 0), stopped, drained},
			commands: "0s Start, 0s SIGTERM, 0s SIGCONT, 1m0s Finish", status: 139,
		},
		"unread output has no time from the scheduler": {
			steps:    []step{ready, cancelled, stopped, minute},
			commands: "0s Start, 0s SIGTERM, 0s SIGCONT, 0s Finish, 5s Kill", status: 143,
		},
		"other signals are passed on": {
			steps:    []step{ready, {signal: syscall.SIGALRM}, minute, exit(0, 0), exit(1, 0), stopped, drained},
			commands: "0s Start, 0s SIGALRM, 1m0s Finish",
		},
		"a signal before the start starts nothing": {
			steps:    []step{interrupt, ready, stopped, drained},
			commands: "0s Kill, 0s Finish", status: 130,
		},
		"an interrupt gives up on unread output": {
			steps:    []step{ready, interrupt, interrupt, stopped, second},
			commands: "0s Start, 0s SIGINT, 0s SIGCONT, 0s Kill, 0s Finish", status: 130,
		},
		"a failure waits for unread output": {
			steps:    []step{ready, exit(0, 1), exit(1, 1), stopped, minute, drained},
			commands: "0s Start, 0s SIGTERM, 0s SIGCONT, 0s Finish, 2s Kill", status: 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				commands, err := runSteps(t, test.job, test.steps)
				status := 0
				if failure, ok := errors.AsType[*exitcode.Error](err); ok {
					status = failure.Status
				}
				if commands != test.commands || status != test.status || (err == nil) != (status == 0) {
					t.Errorf("got %s and %v\nwant %s and status %d", commands, err, test.commands, test.status)
				}
			})
		})
	}
}

func onOneNode(ranks int) *planner.Layout {
	plan := &placement.Plan{Nodes: make([]placement.PlannedNode, 1)}
	for id := range placement.RankID(ranks) {
		plan.Ranks = append(plan.Ranks, placement.Rank{ID: id})
	}
	return &planner.Layout{Plan: plan}
}

// withDefaults gives a job its output, and has it ignore the messages that it has no function for.
func withDefaults(t testing.TB, job Job, config output.Config) Job {
	t.Helper()
	var err error
	if job.Output, err = output.Open(job.Plan, config); err != nil {
		t.Fatal(err)
	}
	if job.Notice == nil {
		job.Notice = func(string) {}
	}
	if job.Warning == nil {
		job.Warning = job.Notice
	}
	return job
}

// runSteps coordinates a job, of two ranks unless it has a plan, which must end with the last step and no sooner.
func runSteps(t *testing.T, job Job, steps []step) (commands string, err error) {
	t.Helper()
	signals := make(chan os.Signal, 1)
	job.Signals = signals
	if job.Layout == nil {
		job.Layout = onOneNode(2)
	}
	job = withDefaults(t, job, output.Config{})
	in := &inbox{reports: queue.New[report]()}
	defer in.reports.Discard()
	in.output.Store(job.Output)
	agents := &recorder{start: time.Now()}
	ended := make(chan error, 1)
	go func() { ended <- newCoordinator(job, agents, in).run(t.Context()) }()
	for i, step := range steps {
		if len(ended) > 0 {
			t.Errorf("the job ended before step %d", i)
			break
		}
		if step.event != nil {
			in.Report(0, step.event)
		} else if step.signal != 0 {
			signals <- step.signal
		}
		time.Sleep(step.pause)
		synctest.Wait()
	}
	if len(ended) == 0 {
		t.Fatalf("the job goes on after %v", agents.commands)
	}
	return strings.Join(agents.commands, ", "), <-ended
}

func (*recorder) OpenInput(placement.NodeID, protocol.Pipe) io.WriteCloser { return nil }
