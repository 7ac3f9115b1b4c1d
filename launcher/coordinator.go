package launcher

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"gorun/internal/observe/summary/usage"
	"gorun/internal/observe/verify"
	"gorun/internal/pmi"
	"gorun/internal/protocol"
	"gorun/internal/queue"
	"gorun/placement"
)

// agents is how the coordinator sends commands. Only OpenInput waits.
type agents interface {
	Send(placement.NodeID, protocol.Command)
	Multicast([]placement.NodeID, protocol.Command)
	Broadcast(protocol.Command)
	OpenInput(placement.NodeID, protocol.Pipe) io.WriteCloser
}

// coordinator makes every decision about a job, on one goroutine.
type coordinator struct {
	job     Job
	agents  agents
	inbox   *inbox
	input   *input
	output  *output
	notices *notices
	ranks   *rankTable
	shutdown
	checkpoint
	suspension
	survival
	accounting

	nodes, prepared, drained int // counts of agents

	// planned counts the ranks that the caller knows of, and started and announced count some of those.
	planned, started, announced int
	allStarted                  func()

	fences  fences
	help    helpTexts
	names   *pmi.Names
	expired *queue.Queue[protocol.RequestID] // of lookups that have waited long enough
	spawns  []*spawn                         // the first is under way

	observed []verify.RankReport
	// firstCrash is the failure whose stack has been asked for.
	firstCrash *Error
	// abortMayYield is set while the failure is an MPI_Abort that a crash may have caused.
	abortMayYield bool
	stacks        stackRound
}

func newCoordinator(job Job, agents agents, in *inbox) *coordinator {
	c := &coordinator{
		job: job, agents: agents, inbox: in, input: newInput(job.Stdin), output: in.output.Load(),
		notices: newNotices(&job), ranks: newRankTable(job.Plan),
		nodes: len(job.Plan.Nodes), planned: len(job.Plan.Ranks), allStarted: func() {},
		fences: fences{open: map[string][]*fence{}}, help: helpTexts{byKey: map[string]*helpText{}},
		expired: queue.New[protocol.RequestID](), suspension: suspension{stopProcess: stopProcess},
	}
	c.used = map[placement.NodeID]usage.Node{}
	c.names = pmi.NewNames(c.reply)
	return c
}

func (c *coordinator) run(ctx context.Context) error {
	defer c.expired.Discard()
	defer c.input.close()
	inspections, stopListening := c.listenForInspect()
	defer stopListening()
	c.cancelled, c.signals = ctx.Done(), c.job.Signals
	if c.job.Timeout > 0 {
		c.timeout = time.After(c.job.Timeout)
	}
	for c.drained < c.nodes && !c.abandoned {
		select {
		case r := <-c.inbox.reports.Out():
			c.onEvent(r.node, r.event)
		case piece := <-c.input.pieces:
			c.agents.Send(c.job.Plan.Ranks[c.job.StdinRank].Node, piece)
		case err := <-c.input.failed:
			c.notices.say(fmt.Sprintf("cannot read the standard input, so rank %d sees its end: %v",
				c.job.StdinRank, err))
		case err := <-c.output.failed:
			c.fail(err)
		case sig := <-c.signals:
			c.onSignal(sig)
		case <-c.cancelled:
			c.onCancelled(ctx)
		case <-c.timeout:
			c.onTimeout()
		case request := <-inspections:
			c.onInspect(request)
		case <-c.stacks.due:
			c.endStackRound()
		case <-c.suspendBy:
			c.suspendSelf()
		case id := <-c.expired.Out():
			c.names.Expire(id)
		case <-c.help.due:
			c.reportHelpCopies()
		case <-c.reminder:
			c.remind()
		case <-c.timer:
			c.escalate()
		}
	}
	defer c.awaitNotices(ctx)
	c.reportHelpCopies()
	if c.job.ListStatuses {
		c.notices.say(c.ranks.statuses())
	}
	c.failure = cmp.Or(c.checkpointResult(), c.survivorsResult())
	c.output.close()
	if c.failure == nil && len(c.output.failed) > 0 { // the very last write failed
		c.failure = <-c.output.failed
	}
	c.summarize()
	if c.job.verifies() {
		return c.verify()
	}
	return c.failure
}

// awaitNotices waits for the caller to take the last notices, but only briefly once the job is to hurry.
func (c *coordinator) awaitNotices(ctx context.Context) {
	c.notices.calls.Close()
	c.phase = killed
	var giveUp <-chan time.Time
	for {
		if giveUp == nil && c.hurried() {
			giveUp = time.After(linger)
		}
		select {
		case <-c.notices.done:
			return
		case <-giveUp:
			return
		case sig := <-c.signals:
			c.onSignal(sig)
		case <-c.cancelled:
			c.onCancelled(ctx)
		case <-c.timeout:
			c.overdue = true
		case <-c.suspendBy:
			c.suspendSelf()
		}
	}
}

func (c *coordinator) onEvent(node placement.NodeID, event protocol.Event) {
	switch event := event.(type) {
	case protocol.Prepared:
		for _, warning := range event.Warnings {
			c.notices.warn(warning)
		}
		c.prepared++
		if c.prepared > c.nodes {
			c.onSpawnPrepared(event)
		} else if c.prepared == c.nodes && c.phase == preparing {
			c.phase, c.ranksStarted = running, time.Now()
			c.agents.Broadcast(protocol.Start{})
		}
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
	case protocol.Exited:
		c.onExited(event)
		c.finishIfIdle()
	case protocol.CrashStack:
		c.onCrashStack(event)
	case protocol.Fence:
		c.onFence(node, event)
	case protocol.ModexRequest:
		c.agents.Send(event.To, event)
	case protocol.Reply:
		c.reply(event)
	case protocol.Spawn:
		c.onSpawn(event)
	case protocol.Publish:
		c.names.Publish(event)
	case protocol.Lookup:
		c.onLookup(event)
	case protocol.Unpublish:
		c.names.Unpublish(event)
	case protocol.Unserved:
		c.onUnserved(node, event)
	case protocol.Log:
		c.onLog(node, event)
	case protocol.Signalled:
		c.onAgentSignalled(node, event)
	case protocol.Lost:
		c.onLost(node, fmt.Errorf("lost %s: %s", c.ranks.host(node), event.Reason))
	case protocol.Suspended:
		c.onSuspended()
	case protocol.Observed:
		c.observed = append(c.observed, event.Ranks...)
	case protocol.Used:
		c.used[node] = event.Node
	case protocol.Stacks:
		c.onStacks(node, event)
	case protocol.Stopped:
		c.awaitNoStacksOf(node)
		c.onStopped(node, event)
	case protocol.Drained:
		c.drained++
	}
}

func (c *coordinator) onStarted(started protocol.Started) {
	if started.Rank == c.job.StdinRank && c.job.Stdin != nil {
		agents, node := c.agents, c.job.Plan.Ranks[started.Rank].Node
		go c.input.forward(c.nodes, func() io.WriteCloser { return agents.OpenInput(node, started.Input) })
	}
	results := c.ranks.results
	results[started.Rank].PID, results[started.Rank].Mask = started.PID, started.Mask
	if int(started.Rank) >= c.planned {
		return
	}
	for ; c.job.Started != nil && c.announced < c.planned && !results[c.announced].Mask.Empty(); c.announced++ {
		c.job.Started(results[c.announced].Rank, results[c.announced].Mask)
	}
	c.started++
	if c.started == c.planned {
		c.output.archive.keepFilesOpen()
		c.allStarted()
	}
}

func (c *coordinator) reply(reply protocol.Reply) { c.agents.Send(reply.ID.Node, reply) }

func (c *coordinator) onLookup(lookup protocol.Lookup) {
	c.names.Lookup(lookup)
	if lookup.Wait > 0 {
		expired := c.expired // the timer may outlast the job, and must not keep the coordinator in memory
		time.AfterFunc(lookup.Wait, func() { expired.Put(lookup.ID) })
	}
}
