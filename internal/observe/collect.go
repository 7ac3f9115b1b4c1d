package observe

import (
	"io"
	"time"

	"gorun/internal/protocol"
	"gorun/internal/rank/program"
	"gorun/internal/sys/exitcode"
	"gorun/placement"
)

// An EndedJob is what an observer has to draw its conclusion from.
type EndedJob struct {
	// Plan and Programs include the ranks that the job has spawned.
	Plan     *placement.Plan
	Programs []program.Program
	// Wall is the time from the start of the ranks to the exit of the last, however long their output then took.
	Wall time.Duration
	// Statuses has those of the ranks that were heard to exit, as a shell would give them.
	Statuses map[placement.RankID]int
	// Reports has the last that this observer sent from each node. A node that was lost may have none.
	Reports map[placement.NodeID]any
}

// Reports holds the last report of each observer from each node.
type Reports map[Name]map[placement.NodeID]any

// Keep takes a report in place of the last.
func (r Reports) Keep(node placement.NodeID, event protocol.Observed) {
	name := Name(event.Observer)
	if r[name] == nil {
		r[name] = map[placement.NodeID]any{}
	}
	r[name][node] = event.Report
}

// A Conclusion is what an observer has to say about a job. Any part may be missing.
type Conclusion struct {
	// Notices are printed as gorun's own messages.
	Notices []string
	// Failure gives its status to a job that has otherwise succeeded. After another failure, it is only printed.
	Failure *exitcode.Error
	// WriteText draws a page for the standard error, in plain ASCII or for a terminal of 256 colours.
	WriteText func(w io.Writer, coloured bool) error
	// WriteJSON writes the report file.
	WriteJSON func(w io.Writer) error
}
