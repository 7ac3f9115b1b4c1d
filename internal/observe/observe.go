// Package observe is how a feature watches ranks. An [Observer] has a part on each node, which hooks into the ranks'
// lives and sends reports, and a part in the coordinator, which draws a conclusion from the reports.
// Package builtin lists the observers.
package observe

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// A Name identifies an observer in requests and messages. It is also the name of the observer's flag.
type Name string

// An Observer is one way to watch a job's ranks.
type Observer struct {
	Name Name
	// Messages has a value of each type that the observer sends between a node and the coordinator.
	// They travel by gob, which carries only exported fields.
	Messages []any
	// Always says that the observer watches every job, and not only those that ask for it.
	Always bool
	// Watch is called on each node before the ranks start, and returns the observer's part there.
	Watch func(Node) Hooks
	// Conclude, if set, is called in the coordinator once the job has ended, however it has.
	Conclude func(EndedJob) Conclusion
}

// mustList catches on one node a mistake that would otherwise show only in a job on several.
func (o Observer) mustList(message any) {
	sameType := func(listed any) bool { return reflect.TypeOf(listed) == reflect.TypeOf(message) }
	if !slices.ContainsFunc(o.Messages, sameType) {
		panic(fmt.Sprintf("the observer %q sends a %T, which is not among its Messages", o.Name, message))
	}
}

// Requests has an entry for each observer that a job asks for: the file for its JSON report, or "" for none.
type Requests map[Name]string

// Flag returns what carries out an observer's flag. The flag's value, if it has one, is the file for the report.
func (r *Requests) Flag(name Name) func(values ...string) error {
	return func(values ...string) error {
		if *r == nil {
			*r = Requests{}
		}
		path := (*r)[name]
		if len(values) > 0 {
			if path = values[0]; path == "" {
				return errors.New("the value is empty")
			}
		}
		(*r)[name] = path
		return nil
	}
}
