package agent

import (
	"errors"
	"log/slog"
	"os"
	"syscall"
	"time"

	"gorun/internal/agent/cleanup"
	"gorun/internal/observe"
	"gorun/internal/observe/builtin"
	"gorun/internal/pmi"
	"gorun/internal/protocol"
	"gorun/internal/queue"
	"gorun/internal/rank/wrapper"
	"gorun/internal/sys/process"
	"gorun/placement"
)

// job is a node's part of a job. One goroutine owns it.
type job struct {
	*node
	begun     time.Time
	streams   *streams
	observers *observe.Watch
	relay

	// Set by prepare.
	batch   *batch // the ranks that the next Start command starts
	group   *process.Group
	server  *pmi.Server
	madeDir bool

	// started has every rank that has been started here, and running those that have not exited.
	started map[placement.RankID]observe.Task
	running map[placement.RankID]bool
	exits   *queue.Queue[observe.Exit]
	// ranksLeft counts the ranks of the whole job, on any node, that this node has not seen exit.
	ranksLeft int

	// terminating says that the ranks have been asked to end, and killed that they have been sent SIGKILL.
	terminating, killed bool
	// dismissed says that the rest of the job no longer needs this node. Until then, other nodes may ask it for its
	// ranks' addresses, or spawn ranks on it.
	dismissed bool
}

func newJob(n *node, first protocol.Prepare) *job {
	watched := observe.Node{
		Topology: n.topology, Dir: n.dir, Remote: n.Remote, HoldSIGTERM: first.HoldSIGTERM, ServesMPI: true,
	}
	return &job{
		node: n, begun: time.Now(), streams: newStreams(first, n), relay: newRelay(first.HoldSIGTERM),
		observers: observe.NewWatch(builtin.Observers, first.Observers, watched, n.up.Report),
		started:   map[placement.RankID]observe.Task{}, running: map[placement.RankID]bool{},
		exits: queue.New[observe.Exit](),
	}
}

func (j *job) run(first protocol.Prepare, commands <-chan protocol.Command) {
	defer j.exits.Discard()
	j.watch.Store(j.observers)
	if err := j.prepare(first); err != nil {
		j.up.Report(failure(err))
	} else {
		j.up.Report(protocol.Prepared{Warnings: j.warnings()})
		j.supervise(commands)
	}
	j.observers.Stop()
	cutOff := j.streams.hasWriter()
	if err := j.release(); err != nil {
		j.up.Report(failure(err))
	}
	j.observers.Wait()
	j.up.Report(protocol.Stopped{CutOff: cutOff})
	j.streams.drain() // last, since it lasts for as long as nobody reads the output
	j.up.Report(protocol.Drained{})
}

func (j *job) supervise(commands <-chan protocol.Command) {
	for !j.over() {
		var lookAgain <-chan time.Time // no event tells when a rank's child ends
		if j.terminating && len(j.running) == 0 {
			lookAgain = time.After(20 * time.Millisecond)
		}
		select {
		case <-lookAgain:
		case command, ok := <-commands:
			if ok {
				j.execute(command)
			} else {
				commands, j.orphaned = nil, time.After(j.cancelLag())
			}
		case <-j.orphaned:
			j.onOrphaned()
		case sig := <-j.StepSignals:
			j.onStepSignal(sig)
		case <-j.settled:
			j.deliverHeld()
		case exit := <-j.exits.Out():
			j.onExit(exit)
		case <-j.streams.ended:
			j.streams.open--
		}
		j.endLeaseIfDone()
	}
}

// over reports whether the node has nothing left to wait for.
func (j *job) over() bool {
	switch {
	case len(j.running) > 0:
		return false
	case j.killed: // release kills whatever the ranks have left behind
		return true
	case !j.dismissed:
		return false
	case j.streams.open > 0: // a rank's child, such as a tee or the program behind a wrapper, may still write
		return false
	case j.terminating: // a child that was asked to end with its rank may still be writing a checkpoint
		return !j.group.Lingers()
	default:
		return true
	}
}

func (j *job) onExit(exit observe.Exit) {
	exit.Task = j.started[exit.Event.Rank]
	delete(j.running, exit.Event.Rank)
	j.ranksLeft--
	j.signalOrphans(exit.PID)
	j.cleanup.Ended(exit.PID)
	j.up.Report(j.observers.Exited(exit))
}

func (j *job) execute(command protocol.Command) {
	switch command := command.(type) {
	case protocol.Prepare:
		j.finder.Forget() // a rank may spawn what it has just built
		var answer protocol.Prepared
		if err := j.prepareSpawned(command); err != nil {
			answer.Refusal = err.Error()
		}
		j.up.Report(answer)
	case protocol.Start:
		if err := j.startRanks(); err != nil {
			j.up.Report(failure(err))
			j.dismissed = true // the coordinator would wait for the ranks that never started
		}
	case protocol.Finish:
		j.dismissed = true
	case protocol.FenceDone:
		j.server.FenceDone(command)
	case protocol.ModexRequest:
		j.server.ServeModex(command)
	case protocol.Died:
		if err := j.server.Died(command); err != nil {
			j.up.Report(failure(err))
		}
	case protocol.Ask:
		j.observers.Ask(command)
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

// beginTerminating must come before each signal that asks the ranks to end.
func (j *job) beginTerminating() {
	j.terminating = true
	j.observers.Ending()
}

func (j *job) kill() {
	j.killed = true
	j.group.Signal(syscall.SIGKILL)
	j.observers.Killed()
}

// release undoes as much as prepare did. The processes go first, since they use the leases, the server and the files.
func (j *job) release() (err error) {
	slog.Debug("removing the job's processes and files")
	switch {
	case j.cleanup == nil:
	case j.terminating || j.killed:
		defer j.cleanup.Stop() // last, because whatever ends the job may kill the agent before it has cleaned up
	default:
		j.cleanup.Stop() // first, because closing the group searches all of /proc while the agent has a child
	}
	if j.cleanup != nil {
		defer j.cleanup.Close() // before a deferred Stop, so that the agent or that process removes the job's record
	}
	if j.group != nil {
		if !j.terminating && !j.killed {
			j.group.Spare(wrapper.IsContainerInstance)
		}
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
