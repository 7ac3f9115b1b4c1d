package coordinator

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"gorun/internal/lists"
	"gorun/internal/observe/crash"
	"gorun/internal/protocol"
	"gorun/internal/settings"
	"gorun/internal/sys/exitcode"
	"gorun/placement"
)

// This file decides whether a job goes on after an abort, a rank's bad exit or the loss of a node.

func (c *coordinator) onAborted(abort protocol.Aborted) {
	if abort.ID != (protocol.RequestID{}) {
		c.agents.Send(abort.ID.Node, protocol.Reply{ID: abort.ID})
	}
	failure := c.ranks.abort(abort)
	if !c.job.NoKill { // under --no-kill, a crash is no reason for the job to end, so it cannot take the blame
		c.outcome.abort(failure)
	}
	c.breakCheckpoint(failure)
	c.fail(failure)
}

func (c *coordinator) onExited(exit protocol.Exited) {
	failure, failed := errors.AsType[*exitcode.Error](c.ranks.exit(exit))
	if !failed || c.awaitOthers(exit, failure) {
		return
	}
	crashed := exit.Crashed && !c.ranks.lives[exit.Rank].aborted
	if !c.outcome.hasCause() || crashed && c.outcome.replaceAbort(failure) {
		c.explain(exit, failure)
	}
	c.breakCheckpoint(failure)
	if !c.interrupted() && !c.surviveExit(exit, failure) {
		c.fail(failure)
	}
}

// awaitOthers applies Job.BadExits to a rank that has failed. It returns false if that is to end the job at once.
func (c *coordinator) awaitOthers(exit protocol.Exited, failure *exitcode.Error) bool {
	life := c.ranks.lives[exit.Rank]
	endsJob := c.job.BadExits == settings.EndJob || exit.Signal != 0 || c.ranks.awaitedInInit(exit.Rank)
	if endsJob || c.phase != running {
		return false
	}
	switch {
	case life.mpi == initialized && exit.Code == 0 && !c.job.NoKill:
		// A program may well end without MPI_Finalize, as after printing its usage. But its peers may also be waiting.
		if c.desertion == nil {
			c.desertion, c.desertionDue = failure, time.After(failureGrace)
		}
		return true
	case life.mpi == initialized || exit.Code == 0:
		return false
	case life.mpi == outside:
		c.ranks.leftBeforeInit(failure)
	}
	c.outcome.addStatus(exit.Code)
	if exit.Crashed { // behind a wrapper
		c.explain(exit, failure)
	}
	return true
}

// onDesertionDue ends a job whose other ranks have outlasted one that exited without calling MPI_Finalize.
func (c *coordinator) onDesertionDue() {
	if c.ranks.running() > 0 {
		c.fail(c.desertion)
	}
}

// breakCheckpoint ends a checkpoint that cannot finish, because of the failure that has just been heard of.
func (c *coordinator) breakCheckpoint(failure error) {
	if c.phase == checkpointing && c.peersMayHang() {
		c.outcome.breakCheckpoint(failure)
		c.limitCheckpoint(failureGrace)
	}
}

// explain adds to a failure what the rank's agent knows of its exit. Only the first crash gets a stack, since all
// ranks may crash at once, and resolving a stack is costly.
func (c *coordinator) explain(exit protocol.Exited, failure *exitcode.Error) {
	failure.Message += indented(exit.Explanation...)
	if exit.HasStack && c.firstCrash == nil {
		c.firstCrash = failure
		c.ask(c.ranks.plan.Ranks[exit.Rank].Node, crash.Name, crash.Question{Rank: exit.Rank})
	}
}

func (c *coordinator) onCrashStack(answer crash.Answer) {
	if c.outcome.blames(c.firstCrash) {
		c.firstCrash.Message += indented(answer.Lines...)
	} else { // the job has gone on without the rank
		c.user.Say(c.ranks.Name(answer.Rank) + " has crashed" + indented(answer.Lines...))
	}
}

// onLost reports the first loss of a node even after another failure, which the loss may well have caused.
func (c *coordinator) onLost(node placement.NodeID, reason string) {
	loss := fmt.Errorf("lost %s: %s", c.ranks.host(node), reason)
	c.lost++
	if c.surviveLoss(node, loss) {
		return
	}
	if c.outcome.hasCause() && !c.interrupted() && c.lost == 1 {
		c.user.Say(loss.Error())
	}
	c.fail(loss)
}

func (c *coordinator) tolerant() bool { return c.job.NoKill && c.phase == running }

// surviveExit reports whether the job goes on after a rank's failure.
func (c *coordinator) surviveExit(exit protocol.Exited, failure error) bool {
	if !c.tolerant() || c.ranks.awaitedInInit(exit.Rank) {
		return false
	}
	state := c.ranks.lives[exit.Rank].mpi
	if state == outside {
		c.ranks.leftBeforeInit(failure)
	}
	if exit.Signal == 0 && state != initialized {
		c.outcome.tolerateExit(failure)
	} else {
		c.goOnWithout(failure, exit.Rank)
	}
	return true
}

// surviveLoss reports whether the job goes on without a node. It cannot if it has yet to start in full, or if all
// that is left of it is output on its way.
func (c *coordinator) surviveLoss(node placement.NodeID, loss error) bool {
	ranks := lists.Filter(c.ranks.byNode[node], func(rank placement.RankID) bool { return !c.ranks.ended(rank) })
	starting := func(rank placement.RankID) bool {
		return c.ranks.results[rank].PID == 0 || c.ranks.awaitedInInit(rank)
	}
	if !c.tolerant() || c.finished() || len(c.spawns) > 0 || slices.ContainsFunc(ranks, starting) {
		return false
	}
	c.ranks.forget(node)
	c.goOnWithout(loss, ranks...)
	return true
}

func (c *coordinator) goOnWithout(cause error, ranks ...placement.RankID) {
	c.outcome.tolerate(cause, len(ranks))
	if c.outcome.deaths < c.ranks.size() {
		headline, _, _ := strings.Cut(cause.Error(), "\n\t")
		c.user.Say(strings.Replace(cause.Error(), headline, headline+"; the job goes on without it", 1))
	}
	for _, rank := range ranks {
		c.agents.Broadcast(protocol.Died{Rank: rank})
	}
	c.mpi.RanksDied()
}
