// Package builtin lists gorun's observers. The agent and the coordinator know them only from here.
package builtin

import (
	"gorun/internal/observe"
	"gorun/internal/observe/crash"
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
	{Name: verify.Name, Watch: verify.Watch, Conclude: verify.Conclude, Messages: []any{verify.Report{}}},
	{Name: summary.Name, Watch: usage.Watch, Conclude: summary.Conclude, Messages: []any{usage.Node{}}},
}

func init() {
	for _, observer := range Observers {
		protocol.Carry(observer.Messages...)
	}
}
