package coordinator

import (
	"fmt"
	"syscall"
	"time"

	"gorun/internal/observe/stack"
	"gorun/internal/observe/stack/unwind"
	"gorun/placement"
)

// This file says where the ranks of a job are that may have hung.

// reportHangThen reports where the ranks are, if that is wanted for this end of the job, and then calls signalRanks.
// The time that it takes is part of the ranks' grace.
func (c *coordinator) reportHangThen(sig syscall.Signal, grace time.Duration, signalRanks func()) {
	terminated := c.interrupted() && sig == syscall.SIGTERM
	stacks := c.timedOut && c.job.StacksOnTimeout || terminated && c.job.StackTraces
	states := c.timedOut && c.job.ReportState
	if !stacks && !states || grace <= 0 {
		signalRanks()
		return
	}
	c.takeStacks(grace/5*4, func(snapshot stack.Snapshot) {
		if states {
			c.user.Say(c.ranks.describe(snapshot))
		}
		if message := snapshot.Message(); stacks && message != "" {
			c.user.Say(message)
		}
		if c.phase == terminating || c.phase == checkpointing {
			signalRanks()
		}
	})
}

func (c *coordinator) takeStacks(limit time.Duration, take func(stack.Snapshot)) {
	var nodes []placement.NodeID
	for node := range placement.NodeID(c.nodes) {
		if c.phase != preparing && c.ranks.RunsOn(node) {
			nodes = append(nodes, node)
		}
	}
	c.stacks.Take(nodes, min(limit, unwind.Limit), take)
}

// describe has a line for each rank, also for those that have ended.
func (t *rankTable) describe(snapshot stack.Snapshot) string {
	progress := [...]string{outside: "MPI not initialized", initialized: "MPI initialized", finalized: "MPI finalized"}
	seen := map[int]stack.RankState{}
	for _, rank := range snapshot.Ranks() {
		seen[rank.ID] = rank
	}
	var lines []string
	for id, result := range t.results {
		pid, state := result.PID, "unknown"
		switch rank, found := seen[id]; {
		case found:
			pid, state = rank.PID, fmt.Sprintf("%q, %s", rank.Program, rank.State)
		case result.Signal != 0:
			state = signalError("killed by", result.Signal).Error()
		case result.ExitCode >= 0:
			state = fmt.Sprint("exited with status ", result.ExitCode)
		}
		if t.usesMPI {
			state += ", " + progress[t.lives[id].mpi]
		}
		lines = append(lines, fmt.Sprintf("%s, pid %d: %s", t.Name(result.Rank), pid, state))
	}
	return "the state of each rank:" + indented(lines...)
}
