package coordinator

import (
	"gorun/internal/observe"
	"gorun/internal/observe/builtin"
	"gorun/internal/observe/crash"
	"gorun/internal/observe/debugger"
	"gorun/internal/observe/stack"
	"gorun/internal/protocol"
	"gorun/placement"
)

func (c *coordinator) ask(node placement.NodeID, observer observe.Name, question any) {
	c.agents.Send(node, protocol.Ask{Observer: string(observer), Question: question})
}

// onObserved acts on the answers that bear on the course of the job, and keeps other reports for their observer.
func (c *coordinator) onObserved(node placement.NodeID, event protocol.Observed) {
	switch report := event.Report.(type) {
	case crash.Answer:
		c.onCrashStack(report)
	case stack.Answer:
		c.stacks.Receive(node, report)
	case debugger.Report:
		c.onProcesses(node, report)
	case debugger.Awaited:
		c.onAwaited(node, report)
	case debugger.Refusal:
		c.onCannotHold(node, report)
	default:
		c.observed.Keep(node, event)
	}
}

// conclude hears the observers that the job has asked for. It returns their objections to the job, and any failure
// of the caller to take a conclusion.
func (c *coordinator) conclude() (objections []error, err error) {
	job := observe.EndedJob{Plan: c.job.Plan, Programs: c.job.Programs}
	if len(c.job.Observers) > 0 {
		job.Statuses = c.ranks.statuses()
	}
	if !c.ranksStarted.IsZero() {
		job.Wall = max(0, c.ranksEnded.Sub(c.ranksStarted))
	}
	return builtin.Conclude(c.job.Observers, job, c.observed, c.user.Say, c.job.Concluded)
}
