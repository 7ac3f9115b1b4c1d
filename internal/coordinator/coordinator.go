// Package coordinator runs a planned job on its nodes: it has the ranks started, forwards input and signals, and ends
// the whole job when a part of it fails. It makes every decision, on one goroutine, and knows the nodes' agents only by
// the messages of package protocol.
//
// A [Cluster] is the agents before they have a job. For the job itself, begin with the loop in this file, the
// transitions in phase.go and the exit status in outcome.go.
package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"gorun/internal/observe"
	"gorun/internal/observe/debugger"
	"gorun/internal/observe/stack"
	"gorun/internal/observe/stack/query"
	"gorun/internal/observe/stack/unwind"
	"gorun/internal/pmi"
	"gorun/internal/protocol"
	"gorun/internal/sys/exitcode"
	"gorun/placement"
)

// agents is how the coordinator sends commands. Only OpenInput waits.
type agents interface {
	Send(placement.NodeID, protocol.Command)
	Multicast([]placement.NodeID, protocol.Command)
	Broadcast(protocol.Command)
	OpenInput(placement.NodeID, protocol.Pipe) io.WriteCloser
}

type coordinator struct {
	job    Job
	agents agents
	inbox  *inbox
	user   *user
	input  *input
	mpi    *pmi.Hub

	phase    phase
	deadline <-chan time.Time
	outcome  outcome
	ranks    *rankTable
	tally
	demands
	suspension suspension
	spawns     []*spawn // in order of arrival; the first is under way

	// ranksStarted is when Start was sent, and ranksEnded when no rank was left.
	ranksStarted, ranksEnded time.Time
	// Of the ranks that the job began with, so many have started, and so many have been given to Job.Started.
	started, announced int
	// allStarted is closed when the last of those ranks has started.
	allStarted chan struct{}
	// writesAtLastLook shows whether the reader of a killed job's output has made progress since then.
	writesAtLastLook uint64

	observed    observe.Reports
	stacks      stack.Collector
	publication publication
	// firstCrash is the failure whose stack has been asked for.
	firstCrash *exitcode.Error
	// desertion blames the first rank that exited with 0 inside MPI, if the others have until desertionDue to exit.
	desertion    error
	desertionDue <-chan time.Time
}

// tally counts the job's nodes, and those of which each thing has been heard.
type tally struct{ nodes, prepared, lost, stopped, cutOff, drained int }

func newCoordinator(job Job, agents agents, in *inbox) *coordinator {
	c := &coordinator{
		job: job, agents: agents, inbox: in, user: newUser(&job), input: newInput(job.Stdin),
		phase: preparing, ranks: newRankTable(job.Plan), tally: tally{nodes: len(job.Plan.Nodes)},
		suspension: suspension{stopProcess: stopProcess}, allStarted: make(chan struct{}), observed: observe.Reports{},
	}
	c.mpi = pmi.NewHub(pmi.HubConfig{Hosts: in.hosts, Agents: agents, Ranks: c.ranks, User: c.user})
	c.stacks.Host = c.ranks.host
	c.stacks.Ask = func(node placement.NodeID, question stack.Question) { c.ask(node, stack.Name, question) }
	return c
}

func (c *coordinator) run(ctx context.Context) error {
	c.cancelled, c.signals = ctx.Done(), c.job.Signals
	c.startTimeout()
	c.supervise(ctx)
	err := c.settle()
	c.awaitNotices(ctx)
	_ = c.job.Output.Close() // it was flushed, and has only had the last help texts since
	return err
}

func (c *coordinator) startTimeout() {
	if c.job.Timeout > 0 {
		c.timeout = time.After(c.job.Timeout)
	}
}

// supervise handles one thing after another until the job is over.
func (c *coordinator) supervise(ctx context.Context) {
	defer c.input.close()
	terminal := c.openTerminal()
	defer terminal.close()
	var inspections <-chan query.Request
	if c.job.Inspectable {
		var stop func()
		inspections, stop = query.Listen()
		defer stop()
	}
	for c.phase != over {
		select {
		case r := <-c.inbox.reports.Out():
			c.onEvent(r.node, r.event)
			if c.ranks.ended(c.job.StdinRank) {
				terminal.wantKeys(false) // Ctrl-C is for the job again
			}
		case <-terminal.hangUps():
			c.onHangUp()
		case <-c.deadline:
			c.onDeadline()
		case sig := <-c.signals:
			c.onSignal(sig)
		case <-c.cancelled:
			c.onCancelled(ctx)
		case <-c.timeout:
			c.onTimeout()
		case <-c.desertionDue:
			c.onDesertionDue()
		case <-c.suspension.due:
			c.suspension.complete()
		case piece := <-c.input.pieces:
			c.agents.Send(c.job.Plan.Ranks[c.job.StdinRank].Node, piece)
		case err := <-c.input.failed:
			c.user.Say(fmt.Sprintf("cannot read the standard input, so rank %d sees its end: %v", c.job.StdinRank, err))
		case err := <-c.job.Output.Failed():
			c.fail(err)
		case timer := <-c.mpi.Timers():
			c.mpi.Fire(timer)
		case request := <-inspections:
			c.takeStacks(unwind.Limit, func(snapshot stack.Snapshot) { request <- snapshot })
		case <-c.stacks.Due():
			c.stacks.EndRound()
		}
	}
}

func (c *coordinator) onEvent(node placement.NodeID, event protocol.Event) {
	switch event := event.(type) {
	case protocol.Prepared:
		c.onPrepared(event)
	case protocol.Failed:
		c.fail(agentError(event))
	case protocol.Started:
		c.onStarted(event)
	case protocol.InputTaken:
		c.input.taken <- struct{}{}
	case protocol.Initialized:
		c.fail(c.ranks.initialize(event.Rank))
	case protocol.Finalized:
		c.ranks.finalize(event.Rank)
	case protocol.Aborted:
		c.onAborted(event)
	case protocol.Spawn:
		c.onSpawn(event)
	case protocol.Exited:
		c.onExited(event)
		c.publishIfDue()
		c.finishIfIdle()
	case protocol.Signalled:
		c.onAgentSignalled(node, event)
	case protocol.Lost:
		c.onLost(node, event.Reason)
	case protocol.Suspended:
		c.suspension.onSuspended()
	case protocol.Observed:
		c.onObserved(node, event)
	case protocol.Stopped:
		c.onStopped(node, event)
	case protocol.Drained:
		if c.drained++; c.drained == c.nodes {
			c.enter(over)
		}
	default:
		c.mpi.Serve(node, event)
	}
}

// onPrepared starts the ranks only when every node is ready, so that a job which cannot run in full does not run in
// part. Any further answers are about a spawn.
func (c *coordinator) onPrepared(event protocol.Prepared) {
	for _, warning := range event.Warnings {
		c.user.warn(warning)
	}
	if c.prepared == c.nodes {
		c.onSpawnPrepared(event)
	} else if c.prepared++; c.prepared == c.nodes && c.phase == preparing {
		c.enter(running)
		c.ranksStarted = time.Now()
		c.input.terminal.wantKeys(true)
		c.askIfHeld(debugger.Hold{})
		c.agents.Broadcast(protocol.Start{})
	}
}

func (c *coordinator) onStarted(started protocol.Started) {
	if started.Rank == c.job.StdinRank && c.job.Stdin != nil {
		agents, node := c.agents, c.job.Plan.Ranks[started.Rank].Node
		go c.input.forward(c.nodes, func() io.WriteCloser { return agents.OpenInput(node, started.Input) })
	}
	c.ranks.results[started.Rank].PID, c.ranks.results[started.Rank].Mask = started.PID, started.Mask
	planned := c.ranks.results[:c.ranks.firstSpawned]
	if int(started.Rank) >= len(planned) {
		return
	}
	// The caller hears of the ranks in order, so a rank may have to wait for those before it.
	for ; c.job.Started != nil && c.announced < len(planned) && !planned[c.announced].Mask.Empty(); c.announced++ {
		c.job.Started(planned[c.announced].Rank, planned[c.announced].Mask)
	}
	if c.started++; c.started == len(planned) {
		c.job.Output.RanksStarted()
		close(c.allStarted)
	}
}

// settle makes the last reports on a job that is over, and returns its error.
func (c *coordinator) settle() error {
	c.mpi.Close()
	if c.job.ListStatuses {
		c.user.Say(c.ranks.listStatuses())
	}
	closing := c.job.Output.Flush()
	objections, unreported := c.conclude()
	err := c.outcome.decide(c.ranks, closing, cmp.Or(objections...))
	for _, objection := range objections {
		if !errors.Is(err, objection) {
			c.user.Say(objection.Error())
		}
	}
	if unreported != nil {
		return errors.Join(err, unreported)
	}
	return err
}

// awaitNotices waits for the caller to take the last notices, but only briefly once the job is to hurry.
func (c *coordinator) awaitNotices(ctx context.Context) {
	for printed := c.user.Close(); ; {
		if c.deadline == nil && c.hurried() {
			c.setDeadline(linger)
		}
		select {
		case <-printed:
			return
		case <-c.deadline:
			return
		case sig := <-c.signals:
			c.onSignal(sig)
		case <-c.cancelled:
			c.onCancelled(ctx)
		case <-c.timeout:
			c.timedOut = true
		case <-c.suspension.due:
			c.suspension.complete()
		}
	}
}
