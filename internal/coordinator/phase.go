package coordinator

import (
	"fmt"
	"slices"
	"time"
)

// A phase is how far a job has come. Each has one deadline, whose passing calls onDeadline.
type phase string

const (
	// The agents check their parts of the job, and no rank exists yet.
	preparing phase = "preparing"
	// The ranks have been started. Once they have all exited, the deadline is for their children.
	running phase = "running"
	// The ranks have been told to exit, and the deadline is the end of their grace.
	terminating phase = "terminating"
	// The ranks have had a scheduler's signal, and may be saving their work. The scheduler will kill them when their
	// time is up, so the deadline only reminds the user.
	checkpointing phase = "checkpointing"
	// All processes have been killed. The deadline is for the reader of the remaining output.
	killed phase = "killed"
	// All output has been delivered or given up, and the outcome is settled.
	over phase = "over"
)

// transitions lists the phases that can follow each. A job can be over at any time, as when its only node is lost.
var transitions = map[phase][]phase{
	preparing:     {running, killed, over},
	running:       {terminating, killed, over},
	terminating:   {checkpointing, killed, over},
	checkpointing: {terminating, killed, over},
	killed:        {over},
}

// enter begins a phase, with no deadline yet.
func (c *coordinator) enter(next phase) {
	if !slices.Contains(transitions[c.phase], next) {
		panic(fmt.Sprintf("a job that is %s cannot become %s", c.phase, next))
	}
	c.phase, c.deadline = next, nil
}

func (c *coordinator) setDeadline(delay time.Duration) { c.deadline = time.After(delay) }

func (c *coordinator) onDeadline() {
	switch c.phase {
	case running, terminating:
		c.killStragglers()
	case checkpointing:
		c.remindOfCheckpoint()
	case killed:
		c.giveUpOnOutput()
	case preparing, over:
	}
}
