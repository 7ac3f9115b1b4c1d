package coordinator

import (
	"fmt"
	"slices"

	"gorun/internal/observe/debugger"
	"gorun/internal/phrase"
	"gorun/internal/protocol"
	"gorun/placement"
)

// This file shows a parallel debugger the ranks' processes.

// A ProcessTable is where a debugger reads the processes of the ranks that a job begins with.
type ProcessTable interface {
	// Set enters or corrects a rank's process, and reports whether that has completed the table.
	Set(host string, process debugger.Process) (completed bool)
	// Publish returns once a debugger that waits for the table has attached to the ranks.
	Publish()
}

// AllowDebuggerStops keeps the agents waiting for as long as a debugger stops this process. It takes a process of its
// own if there are remote agents. It may be called from any goroutine.
func (c *Cluster) AllowDebuggerStops() { c.agents.StartDeputy() }

// askIfHeld sends a question that concerns only a job which a debugger has started.
func (c *coordinator) askIfHeld(question any) {
	if c.job.HoldForDebugger {
		c.agents.Broadcast(protocol.Ask{Observer: string(debugger.Name), Question: question})
	}
}

// publication is the state of the ProcessTable.
type publication struct {
	// due says that the table is complete, and has not been published.
	due bool
	// missed are the ranks that ended before they could be held.
	missed []int
}

func (c *coordinator) onProcesses(node placement.NodeID, report debugger.Report) {
	if c.job.Processes == nil {
		return
	}
	host, p := c.ranks.host(node), &c.publication
	for _, process := range report.Processes {
		p.due = c.job.Processes.Set(host, process) || p.due
	}
	p.missed = append(p.missed, report.Missed...)
	c.publishIfDue()
}

// publishIfDue waits for the exits of the missed ranks, since a debugger is not to be shown a job that they have ended.
func (c *coordinator) publishIfDue() {
	p := &c.publication
	if !p.due || c.ranks.endedRanks < len(p.missed) || c.phase != running {
		return
	}
	p.due = false
	if slices.Sort(p.missed); p.missed != nil {
		c.user.Say(fmt.Sprintf("%s ended before the debugger could attach%s", nameRanks(p.missed), howToHold))
	}
	if c.ranks.running() == 0 {
		return
	}
	c.job.Processes.Publish()
	c.askIfHeld(debugger.Release{})
	if c.job.HoldForDebugger {
		c.startTimeout() // anew, since the ranks start only now
	}
}

const howToHold = "\n\ta program without MPI is held only if it loads libgorun.so, and any script starts it with exec"

func nameRanks(ranks []int) string {
	return phrase.Plural(len(ranks), "rank") + " " + phrase.Ranges(ranks)
}

func (c *coordinator) onAwaited(node placement.NodeID, awaited debugger.Awaited) {
	if c.phase != running {
		return
	}
	c.user.Say(fmt.Sprintf("the debugger waits for %s on %s to call MPI_Init%s",
		nameRanks(awaited.Ranks), c.ranks.host(node), howToHold))
}

func (c *coordinator) onCannotHold(node placement.NodeID, refusal debugger.Refusal) {
	c.fail(fmt.Errorf("cannot hold the ranks on %s for the debugger: %s", c.ranks.host(node), refusal.Reason))
}
