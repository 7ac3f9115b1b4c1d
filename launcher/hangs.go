package launcher

import (
	"fmt"
	"maps"
	"slices"
	"syscall"
	"time"

	"gorun/internal/lists"
	"gorun/internal/observe/stack"
	"gorun/internal/observe/stack/query"
	"gorun/internal/observe/stack/unwind"
	"gorun/internal/phrase"
	"gorun/internal/protocol"
	"gorun/placement"
)

// HangReports says when a job tells where its ranks are. Reports go to Job.Notice, and their time is part of
// Job.Grace. Stacks need elfutils on each node.
type HangReports struct {
	// StacksOnTimeout and StacksOnSIGTERM report the ranks' stacks, merged into a tree.
	StacksOnTimeout, StacksOnSIGTERM bool
	// StatesOnTimeout reports each rank's process and state.
	StatesOnTimeout bool
	// Inspectable answers `gorun inspect --stacks` for this process, which only one job at a time can.
	Inspectable bool
}

// stackRound is the state of asking the agents for stacks. Whoever wants them meanwhile shares the answer.
type stackRound struct {
	serial  uint64
	awaited map[placement.NodeID]bool
	parts   []stack.Snapshot
	takers  []func(stack.Snapshot)
	due     <-chan time.Time // nil between rounds
	dueAt   time.Time
}

// listenForInspect returns nil, which never delivers, unless the job is inspectable.
func (c *coordinator) listenForInspect() (requests <-chan query.Request, stop func()) {
	if !c.job.Hangs.Inspectable {
		return nil, func() {}
	}
	return query.Listen()
}

func (c *coordinator) onInspect(request query.Request) {
	c.takeStacks(unwind.Limit, func(snapshot stack.Snapshot) { request <- snapshot })
}

// explainThen reports where the ranks are, if that is wanted for this end of the job, and then calls next.
func (c *coordinator) explainThen(sig syscall.Signal, grace time.Duration, next func()) {
	wanted := c.job.Hangs
	stacks := c.overdue && wanted.StacksOnTimeout || c.interrupted() && sig == syscall.SIGTERM && wanted.StacksOnSIGTERM
	states := c.overdue && wanted.StatesOnTimeout
	if !stacks && !states || grace <= 0 {
		next()
		return
	}
	c.takeStacks(min(grace/5*4, unwind.Limit), func(snapshot stack.Snapshot) {
		if states {
			c.notices.say(c.ranks.describe(snapshot))
		}
		if stacks && len(snapshot.Groups)+len(snapshot.Problems) > 0 {
			c.notices.say("where the ranks were:" + indented(slices.Concat(snapshot.Lines(), snapshot.Problems)))
		}
		if c.phase == terminating {
			next()
		}
	})
}

func (c *coordinator) takeStacks(limit time.Duration, take func(stack.Snapshot)) {
	r := &c.stacks
	r.takers = append(r.takers, take)
	underWay := r.due != nil
	if dueAt := time.Now().Add(limit); !underWay || dueAt.Before(r.dueAt) {
		r.due, r.dueAt = time.After(limit), dueAt
	}
	if underWay {
		return
	}
	r.serial++
	r.awaited = map[placement.NodeID]bool{}
	for node := range placement.NodeID(c.nodes) {
		if c.phase != preparing && c.ranks.runsOn(node) {
			r.awaited[node] = true
			c.agents.Send(node, protocol.TakeStacks{Serial: r.serial, Within: limit / 8 * 7}) // the rest is to answer
		}
	}
	if len(r.awaited) == 0 {
		c.endStackRound()
	}
}

func (c *coordinator) onStacks(node placement.NodeID, answer protocol.Stacks) {
	if answer.Serial != c.stacks.serial || !c.stacks.awaited[node] {
		return
	}
	for _, group := range answer.Snapshot.Groups {
		for i := range group.Ranks {
			group.Ranks[i].Host = c.ranks.host(node)
		}
	}
	c.stacks.parts = append(c.stacks.parts, answer.Snapshot)
	c.awaitNoStacksOf(node)
}

func (c *coordinator) awaitNoStacksOf(node placement.NodeID) {
	delete(c.stacks.awaited, node)
	if c.stacks.due != nil && len(c.stacks.awaited) == 0 {
		c.endStackRound()
	}
}

func (c *coordinator) endStackRound() {
	round := c.stacks
	c.stacks = stackRound{serial: round.serial}
	snapshot := stack.Merge(round.parts...)
	if late := lists.Map(slices.Sorted(maps.Keys(round.awaited)), c.ranks.host); len(late) > 0 {
		snapshot.Problems = append(snapshot.Problems, "no stacks came in time from "+phrase.List(late))
	}
	for _, take := range round.takers {
		take(snapshot)
	}
}

// describe has a line for each rank, also for those that have ended.
func (t *rankTable) describe(snapshot stack.Snapshot) string {
	progress := [...]string{outside: "MPI not initialized", initialized: "MPI initialized", finalized: "MPI finalized"}
	seen := map[int]stack.Rank{}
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
			state += ", " + progress[t.states[id]]
		}
		lines = append(lines, fmt.Sprintf("%s, pid %d: %s", t.name(result.Rank), pid, state))
	}
	return "the state of each rank:" + indented(lines)
}
