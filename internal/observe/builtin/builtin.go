// Package builtin lists gorun's observers. The agent and the coordinator know them only from here.
package builtin

import (
	"gorun/internal/observe"
	"gorun/internal/observe/crash"
	"gorun/internal/observe/stack"
	"gorun/internal/observe/summary"
	"gorun/internal/observe/summary/usage"
	"gorun/internal/observe/verify"
	"gorun/internal/protocol"
)

// Observers are in the order in which their conclusions are printed.
var Observers = []observe.Observer{
	{Name: crash.Name, Messages: []any{crash.Question{}, crash.Answer{}}},
	{Name: stack.Name, Messages: []any{stack.Question{}, stack.Answer{}}},
	{Name: verify.Name, Messages: []any{verify.Report{}}, Conclude: verify.Conclude},
	{Name: summary.Name, Messages: []any{usage.Node{}}, Conclude: summary.Conclude},
}

func init() {
	for _, observer := range Observers {
		protocol.Carry(observer.Messages...)
	}
}
