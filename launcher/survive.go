package launcher

import (
	"cmp"
	"slices"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/protocol"
	"gorun/placement"
)

// survival is the state of a job that goes on when ranks fail: see Job.NoKill.
type survival struct {
	deaths                      int
	firstDeath, survivorFailure error
}

func (c *coordinator) tolerant() bool { return c.job.NoKill && c.phase == running }

func (c *coordinator) onExited(exit protocol.Exited) {
	failure, state := c.ranks.exit(exit), c.ranks.states[exit.Rank]
	c.replaceAbort(exit, failure)
	c.explain(exit, failure)
	if state == initialized && diedOfAFault(exit) {
		c.breakCheckpoint(failure)
	}
	if c.interrupted() {
		return
	}
	// No MPI library survives a rank that it waits for in MPI_Init.
	if failure == nil || !c.tolerant() || state == outside && c.ranks.usesMPI {
		c.fail(failure)
		return
	}
	if state == outside {
		c.ranks.exitedBeforeInit = cmp.Or(c.ranks.exitedBeforeInit, failure)
	}
	if exit.Signal == 0 && state != initialized {
		c.survivorFailure = cmp.Or(c.survivorFailure, failure)
	} else {
		c.goOnWithout(failure, exit.Rank)
	}
}

// surviveLoss reports whether the job can go on without a node. It cannot if it has yet to start in full, or if all
// that is left of it is output on its way.
func (c *coordinator) surviveLoss(node placement.NodeID, loss error) bool {
	ranks := lists.Filter(c.ranks.byNode[node], func(rank placement.RankID) bool { return !c.ranks.ended[rank] })
	awaited := func(rank placement.RankID) bool {
		return c.ranks.results[rank].PID == 0 || c.ranks.usesMPI && c.ranks.states[rank] == outside
	}
	if !c.tolerant() || c.finishing || len(c.spawns) > 0 || slices.ContainsFunc(ranks, awaited) {
		return false
	}
	c.ranks.forget(node)
	c.goOnWithout(loss, ranks...)
	return true
}

func (c *coordinator) goOnWithout(cause error, ranks ...placement.RankID) {
	c.deaths += len(ranks)
	c.firstDeath = cmp.Or(c.firstDeath, cause)
	if c.deaths < len(c.ranks.states) {
		headline, _, _ := strings.Cut(cause.Error(), "\n\t")
		c.notices.say(strings.Replace(cause.Error(), headline, headline+"; the job goes on without it", 1))
	}
	for _, rank := range ranks {
		c.agents.Broadcast(protocol.Died{Rank: rank})
	}
	for key := range c.fences.open {
		c.completeFences(key)
	}
}

// survivorsResult is nil for any job that tolerated no failure.
func (c *coordinator) survivorsResult() error {
	if c.deaths == len(c.ranks.states) {
		return c.firstDeath
	}
	return c.survivorFailure
}
