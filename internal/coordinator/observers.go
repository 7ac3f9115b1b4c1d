package coordinator

import (
	"errors"

	"gorun/internal/observe"
	"gorun/internal/observe/builtin"
	"gorun/internal/observe/crash"
	"gorun/internal/observe/stack"
	"gorun/internal/protocol"
	"gorun/placement"
)

// observations holds the last report of each observer from each node.
type observations map[observe.Name]map[placement.NodeID]any

func (c *coordinator) ask(node placement.NodeID, observer observe.Name, question any) {
	c.agents.Send(node, protocol.Ask{Observer: string(observer), Question: question})
}

// onObserved acts on the answers that bear on how the job ends, and keeps other reports for their observer.
func (c *coordinator) onObserved(node placement.NodeID, event protocol.Observed) {
	switch report := event.Report.(type) {
	case crash.Answer:
		c.onCrashStack(report)
	case stack.Answer:
		c.stacks.Receive(node, report)
	default:
		name := observe.Name(event.Observer)
		if c.observed[name] == nil {
			c.observed[name] = map[placement.NodeID]any{}
		}
		c.observed[name][node] = report
	}
}

// conclude hears the observers that the job has asked for. It returns their objections to the job, and any failure
// of the caller to take a conclusion.
func (c *coordinator) conclude() (objections []error, err error) {
	for _, observer := range builtin.Observers {
		if _, wanted := c.job.Observers[observer.Name]; !wanted || observer.Conclude == nil {
			continue
		}
		job := observe.EndedJob{
			Plan: c.job.Plan, Programs: c.job.Programs, Statuses: c.ranks.statuses(),
			Reports: c.observed[observer.Name],
		}
		if !c.ranksStarted.IsZero() {
			job.Wall = max(0, c.ranksEnded.Sub(c.ranksStarted))
		}
		conclusion := observer.Conclude(job)
		for _, notice := range conclusion.Notices {
			c.user.Say(notice)
		}
		if conclusion.Failure != nil {
			objections = append(objections, conclusion.Failure)
		}
		err = errors.Join(err, c.job.Concluded(observer.Name, conclusion))
	}
	return objections, err
}
