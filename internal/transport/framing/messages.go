package framing

import (
	"bytes"
	"cmp"
	"compress/flate"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"gorun/internal/protocol"
	"gorun/placement"
)

// Heartbeats is how many heartbeats in a row must be missed for the other end to count as lost. They are counted, not
// timed, so that a process that was itself frozen does not blame its peer.
const Heartbeats = 15

// ToAgent is a message to agents. Just one field is set.
type ToAgent struct {
	Welcome *Welcome
	Credit  *Credit
	Command protocol.Command
}

// Welcome is the first message on a channel.
type Welcome struct {
	Nodes Roster
	// Trace asks for the agent's debug log.
	Trace bool
	// Window is how many bytes of each output stream an agent may send before it must wait for a Credit. With that
	// bound the coordinator can always read on, so a stalled reader of the job's output holds up no event or heartbeat.
	Window    int
	Heartbeat time.Duration
	// StepEnviron is the environment that srun was given, if srun started the agents.
	StepEnviron []string
}

// A Node is the id and the host name by which a job knows an agent's node.
type Node struct {
	ID   placement.NodeID
	Host string
}

// A Roster lists the agents of a channel in the order of their ids. srun copies it to each of them, so it leaves out
// what follows from the entry before, and compresses well.
type Roster []rosterEntry

type rosterEntry struct {
	Name string
	// Host is empty if it is the Name.
	Host string
	// Skipped counts the ids between the previous entry's and this one's.
	Skipped placement.NodeID
}

// NewRoster is given the agents by their names on the channel, and the job's hosts by node.
func NewRoster(agents map[string]placement.NodeID, hosts []string) (r Roster) {
	var next placement.NodeID
	byID := func(a, b string) int { return cmp.Compare(agents[a], agents[b]) }
	for _, name := range slices.SortedFunc(maps.Keys(agents), byID) {
		entry := rosterEntry{Name: name, Skipped: agents[name] - next}
		if host := hosts[agents[name]]; host != name {
			entry.Host = host
		}
		r, next = append(r, entry), agents[name]+1
	}
	return r
}

func (r Roster) find(name string) Node {
	var id placement.NodeID
	for _, entry := range r {
		if id += entry.Skipped; entry.Name == name {
			return Node{id, cmp.Or(entry.Host, name)}
		}
		id++
	}
	return Node{}
}

// Credit tells an agent that the coordinator has written out this many bytes of a stream, so that it may send more.
type Credit struct {
	Stream protocol.Stream
	Bytes  int
}

// FromAgent is a message from an agent. Just one field is set.
type FromAgent struct {
	Output *protocol.Output
	Event  protocol.Event
}

// The first byte of a message to agents says how the rest is encoded: as gob, as compressed gob, or as a bare Credit.
const plain, compressed, credit = 'p', 'z', 'c'

// compressFrom is the size from which a message is compressed. Standard input never is, which would only slow it down.
const compressFrom = 32 << 10

// Encode returns a message that carries its own gob types, since no two agents get the same series of messages. A large
// message is compressed, because it is sent once for each node.
func (m ToAgent) Encode() ([]byte, error) {
	if m.Credit != nil { // the commonest message, which srun copies to every node; gob would make it 290 bytes
		return binary.AppendUvarint([]byte{credit, byte(m.Credit.Stream)}, uint64(m.Credit.Bytes)), nil
	}
	protocol.Register()
	message := bytes.NewBuffer([]byte{plain})
	if err := gob.NewEncoder(message).Encode(m); err != nil {
		return nil, err
	}
	_, isInput := m.Command.(protocol.Input)
	if isInput || message.Len() < compressFrom || message.Len() > MaxToAgent { // the agents refuse the last by its size
		return message.Bytes(), nil
	}
	smaller := bytes.NewBuffer([]byte{compressed})
	compressor, _ := flate.NewWriter(smaller, flate.BestSpeed) // only a wrong level fails
	_, err := compressor.Write(message.Bytes()[1:])
	err = errors.Join(err, compressor.Close())
	return smaller.Bytes(), err
}

func decodeToAgent(message []byte) (m ToAgent, err error) {
	if len(message) < 2 {
		return m, errDamaged
	}
	var body io.Reader = bytes.NewReader(message[1:])
	switch message[0] {
	case credit:
		size, _ := binary.Uvarint(message[2:])
		return ToAgent{Credit: &Credit{protocol.Stream(message[1]), int(size)}}, nil
	case compressed:
		body = io.LimitReader(flate.NewReader(body), MaxToAgent)
	}
	protocol.Register()
	err = gob.NewDecoder(body).Decode(&m)
	return m, err
}

// A Decoder reads one agent's messages. They form one gob stream, which describes each type only once.
type Decoder struct {
	message bytes.Reader
	decoder *gob.Decoder
}

// Decode must be given every message, in order.
func (d *Decoder) Decode(message []byte) (FromAgent, error) {
	if d.decoder == nil {
		protocol.Register()
		d.decoder = gob.NewDecoder(&d.message)
	}
	d.message.Reset(message)
	var decoded FromAgent
	err := d.decoder.Decode(&decoded)
	return decoded, err
}
