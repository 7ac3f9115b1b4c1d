package agent

import (
	"errors"
	"log/slog"
	"os"
	"slices"
	"syscall"
	"time"

	"gorun/internal/agent/cleanup"
	_ "gorun/internal/observe/builtin"
	"gorun/internal/observe/crash"
	"gorun/internal/observe/stack"
	"gorun/internal/observe/verify"
	"gorun/internal/output"
	"gorun/internal/pmi"
	"gorun/internal/protocol"
	"gorun/internal/queue"
	"gorun/internal/sys/process"
	"gorun/placement"
)

// job is a node's part of a job. One goroutine owns it.
type job struct {
	*node
	begun time.Time

	// Set by prepare.
	batch   *batch // the ranks that Start is for
	group   *process.Group
	pids    map[placement.RankID]int
	server  *pmi.Server
	madeDir bool
	// ranksLeft counts those of the whole job that this node has not seen exit.
	ranksLeft int

	watcher *verify.Watcher // nil until a rank of a verified job starts
	metering
	deaths
	relay

	// stopUnwinding ends the reading of stacks, and waits for its report.
	stopUnwinding func()
	holdsSIGTERM  bool

	streams *streams
	exits   *queue.Queue[ending]
	running int
	// terminating is set once the ranks have been told to end, and finishing once all in the job have.
	terminating, finishing, killed bool
}

func newJob(n *node, first protocol.Prepare) *job {
	return &job{
		node: n, begun: time.Now(), pids: map[placement.RankID]int{}, exits: queue.New[ending](),
		streams: newStreams(first, n), stopUnwinding: func() {}, holdsSIGTERM: first.HoldSIGTERM,
		deaths: deaths{examiner: crash.NewExaminer(), records: map[placement.RankID]*crash.Record{}},
		relay:  relay{held: map[syscall.Signal]bool{}, delivered: map[syscall.Signal]time.Time{}},
	}
}

func (j *job) run(first protocol.Prepare, commands <-chan protocol.Command) {
	defer j.exits.Discard()
	if err := j.prepare(first); err != nil {
		j.up.Report(failure(err))
	} else {
		j.up.Report(protocol.Prepared{Warnings: j.warnings()})
		j.supervise(commands)
		j.stopUnwinding()
		j.reportObserved()
		j.stopMeasuring()
	}
	cutOff := j.streams.open > 0 && slices.ContainsFunc(j.streams.readers, (*output.Reader).HasWriter)
	// Draining can take for ever, so it comes last.
	if err := j.release(); err != nil {
		j.up.Report(failure(err))
	}
	j.resolving.Wait()
	j.up.Report(protocol.Stopped{CutOff: cutOff})
	j.streams.drain()
	j.up.Report(protocol.Drained{})
}

func (j *job) supervise(commands <-chan protocol.Command) {
	for !j.over() {
		var lookAgain <-chan time.Time // no event tells when a grandchild ends
		if j.terminating && j.running == 0 {
			lookAgain = time.After(20 * time.Millisecond)
		}
		select {
		case <-lookAgain:
		case command, ok := <-commands:
			if !ok {
				commands, j.orphaned = nil, time.After(j.cancelLag())
				continue
			}
			j.measureBefore(command)
			j.execute(command)
		case <-j.orphaned:
			j.onOrphaned()
		case sig := <-j.StepSignals:
			j.onStepSignal(sig)
		case <-j.settled:
			j.deliverHeld()
		case exit := <-j.exits.Out():
			j.running--
			j.ranksLeft--
			j.signalOrphans(j.pids[exit.Rank])
			j.cleanup.Ended(j.pids[exit.Rank])
			j.up.Report(j.explained(exit))
			j.measureEnd(exit)
		case <-j.usageDue:
			j.reportUsage()
		case <-j.streams.ended:
			j.streams.open--
		}
		j.endLeaseIfDone()
	}
}

// over waits for the output to end as well as the ranks: a child that holds it open, such as
// a tee or the program behind a wrapper, has until Kill to finish. So has one that was told to end.
func (j *job) over() bool {
	return j.running == 0 && (j.killed || j.finishing && j.streams.open == 0 && (!j.terminating || !j.group.Lingers()))
}

func (j *job) execute(command protocol.Command) {
	switch command := command.(type) {
	case protocol.Prepare:
		var answer protocol.Prepared
		if err := j.prepareSpawned(command); err != nil {
			answer.Refusal = err.Error()
		}
		j.up.Report(answer)
	case protocol.Start:
		if err := j.startRanks(); err != nil {
			j.up.Report(failure(err))
			j.finishing = true // the coordinator would wait for the ranks that never started
		}
	case protocol.Finish:
		j.finishing = true
	case protocol.FenceDone:
		j.server.FenceDone(command)
	case protocol.ModexRequest:
		j.server.ServeModex(command)
	case protocol.Died:
		if err := j.server.Died(command); err != nil {
			j.up.Report(failure(err))
		}
	case protocol.Ask:
		switch question := command.Question.(type) {
		case crash.Question:
			j.resolveCrash(question.Rank)
		case stack.Question:
			j.takeStacks(question)
		}
	case protocol.Reply:
		j.server.Reply(command)
	case protocol.Signal:
		if command.Ends {
			j.beginTerminating()
		}
		j.signal(command.Number)
	case protocol.Suspend:
		j.group.Signal(syscall.SIGSTOP) // the kernel drops SIGTSTP in a session that has no shell
		j.up.Report(protocol.Suspended{})
	case protocol.Kill:
		j.kill()
	case protocol.Input:
		j.streams.stdin.pieces.Put(command)
	}
}

func (j *job) kill() {
	j.killed = true
	j.group.Signal(syscall.SIGKILL)
	j.stopUnwinding() // a tracer would keep a rank's end from us
}

// release undoes as much as prepare did. The processes go first, since they use the rest.
func (j *job) release() (err error) {
	slog.Debug("removing the job's processes and files")
	switch {
	case j.cleanup == nil:
	case j.terminating || j.killed:
		defer j.cleanup.Stop() // whatever ends the job may kill this process next
	default:
		j.cleanup.Stop() // while there is a child, closing the group searches all of /proc
	}
	if j.cleanup != nil {
		defer j.cleanup.Close() // before a deferred Stop, so that one of the two removes the record
	}
	if j.group != nil {
		j.group.Close()
		cleanup.RemoveLibompMarkers(j.begun)
	}
	j.leases.Close()
	if j.server != nil {
		err = j.server.Close()
	}
	if j.madeDir {
		err = errors.Join(err, os.RemoveAll(j.dir))
	}
	return err
}
