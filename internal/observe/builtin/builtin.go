// Package builtin lists gorun's observers. The agent and the coordinator know them only from here.
package builtin

import (
	"errors"

	"gorun/internal/observe"
	"gorun/internal/observe/crash"
	"gorun/internal/observe/debugger"
	"gorun/internal/observe/stack"
	"gorun/internal/observe/stack/unwind"
	"gorun/internal/observe/summary"
	"gorun/internal/observe/summary/usage"
	"gorun/internal/observe/verify"
	"gorun/internal/protocol"
)

// Observers are in the order in which their hooks are called, and their conclusions are printed.
var Observers = []observe.Observer{
	{Name: crash.Name, Watch: crash.Watch, Always: true, Messages: []any{crash.Question{}, crash.Answer{}}},
	{Name: stack.Name, Watch: unwind.Watch, Always: true, Messages: []any{stack.Question{}, stack.Answer{}}},
	{Name: debugger.Name, Watch: debugger.Watch, Always: true, Messages: []any{
		debugger.Hold{}, debugger.Release{}, debugger.Report{}, debugger.Awaited{}, debugger.Refusal{},
	}},
	{Name: verify.Name, Watch: verify.Watch, Conclude: verify.Conclude, Messages: []any{verify.Report{}}},
	{Name: summary.Name, Watch: usage.Watch, Conclude: summary.Conclude, Messages: []any{usage.Node{}}},
}

func init() {
	for _, observer := range Observers {
		protocol.Carry(observer.Messages...)
	}
}

// Conclude hears the observers that a job has asked for, and hands their notices to say and their conclusions to take.
// It returns their objections to the job, and any failures of take.
func Conclude(
	wanted observe.Requests, job observe.EndedJob, reports observe.Reports,
	say func(string), take func(observe.Name, observe.Conclusion) error,
) (objections []error, err error) {
	for _, observer := range Observers {
		if _, asked := wanted[observer.Name]; !asked || observer.Conclude == nil {
			continue
		}
		job.Reports = reports[observer.Name]
		conclusion := observer.Conclude(job)
		for _, notice := range conclusion.Notices {
			say(notice)
		}
		if conclusion.Failure != nil {
			objections = append(objections, conclusion.Failure)
		}
		err = errors.Join(err, take(observer.Name, conclusion))
	}
	return objections, err
}
