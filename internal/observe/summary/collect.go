package summary

import (
	"gorun/internal/observe"
	"gorun/internal/observe/summary/usage"
	"gorun/placement"
)

// Name is that of the observer behind --summary. Each node sends it a usage.Node, perhaps several times.
const Name observe.Name = "summary"

// Conclude summarizes a job.
func Conclude(job observe.EndedJob) observe.Conclusion {
	nodes := map[placement.NodeID]usage.Node{}
	for id, used := range job.Reports {
		nodes[id] = used.(usage.Node)
	}
	report := Of(Figures{Plan: job.Plan, Programs: job.Programs, Wall: job.Wall, Nodes: nodes, Statuses: job.Statuses})
	return observe.Conclusion{WriteText: report.WriteText, WriteJSON: report.WriteJSON}
}
