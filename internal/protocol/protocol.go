// Package protocol holds what a job's coordinator and the agents on its nodes say to each other:
// commands go to the agents, and events and output come back. All of it is plain data that gob can carry.
// docs/architecture.md shows the messages of a launch.
//
// Failed can come in place of any answer. Stopped and Drained follow Prepare whatever happens.
package protocol

import (
	"encoding/gob"
	"sync"

	"gorun/placement"
)

// Version is all that a coordinator and its agents must have in common. It goes up with any change
// to a message's fields or meaning.
const Version = 3

// commands and events have a value of each type.
var (
	commands = []Command{
		Discover{}, FindGPUs{}, Claim{}, Prepare{}, Start{}, Signal{}, Suspend{}, Input{}, Finish{}, Kill{},
		FenceDone{}, ModexRequest{}, Reply{}, Died{}, Ask{}, FindDevices{},
	}
	events = []Event{
		Hello{}, Claimed{}, Prepared{}, Failed{}, Started{}, Exited{}, Observed{}, Trace{},
		Signalled{}, Lost{}, Suspended{}, InputTaken{}, Stopped{}, Drained{},
		Initialized{}, Finalized{}, Aborted{}, Fence{}, ModexRequest{}, Reply{},
		Spawn{}, Publish{}, Lookup{}, Unpublish{}, Unserved{}, Unconnected{}, Log{}, LeasesChanged{},
	}
)

// carried has a value of each type that Ask and Observed can hold.
var carried []any

// Carry lets Ask and Observed hold values of these types. It must be called while packages are initialised.
func Carry(messages ...any) { carried = append(carried, messages...) }

// Register tells gob of the messages. A job on one node is spared the cost.
var Register = sync.OnceFunc(func() {
	for _, command := range commands {
		gob.Register(command)
	}
	for _, event := range events {
		gob.Register(event)
	}
	for _, message := range carried {
		gob.Register(message)
	}
})

// A Stream is one of a rank's outputs.
type Stream uint8

// The streams.
const (
	Stdout Stream = iota
	Stderr
)

// Output is a piece of what a rank wrote: whole lines, where that is possible. It travels apart
// from the events, so that a stalled reader holds up nothing but the ranks that write.
type Output struct {
	Rank   placement.RankID
	Stream Stream
	Data   []byte
	// FromPTY says that the bytes are those of the rank's own terminal, which must be shown as they are.
	FromPTY bool
}
