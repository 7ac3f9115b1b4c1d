package launcher

import (
	"io"
	"time"

	"gorun/internal/observe/summary"
	"gorun/internal/observe/summary/usage"
	"gorun/internal/sys/exitcode"
	"gorun/placement"
)

// A Summary says how busy a job's ranks kept their CPUs, how much memory they held, and what they wasted.
type Summary struct{ figures summary.Figures }

// WriteText writes what --summary prints, in plain ASCII or for a terminal of 256 colours.
func (s Summary) WriteText(w io.Writer, coloured bool) error {
	return summary.Of(s.figures).WriteText(w, coloured)
}

// WriteJSON writes what --summary-report saves.
func (s Summary) WriteJSON(w io.Writer) error { return summary.Of(s.figures).WriteJSON(w) }

// accounting is what a job's Summary is made from.
type accounting struct {
	// From the start of the ranks to the end of the last, however long their output then takes.
	ranksStarted, ranksEnded time.Time
	used                     map[placement.NodeID]usage.Node
}

func (c *coordinator) summarize() {
	if c.job.Summary == nil {
		return
	}
	figures := summary.Figures{Plan: c.job.Plan, Nodes: c.used, Statuses: map[placement.RankID]int{}}
	if !c.ranksStarted.IsZero() {
		figures.Wall = max(0, c.ranksEnded.Sub(c.ranksStarted))
	}
	for _, result := range c.ranks.results {
		if result.Signal != 0 {
			figures.Statuses[result.Rank] = exitcode.SignalBase + int(result.Signal)
		} else if result.ExitCode >= 0 {
			figures.Statuses[result.Rank] = result.ExitCode
		}
	}
	c.job.Summary(Summary{figures})
}
