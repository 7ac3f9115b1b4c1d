package stack

import (
	"maps"
	"slices"
	"time"

	"gorun/internal/lists"
	"gorun/internal/observe"
	"gorun/internal/phrase"
	"gorun/placement"
)

// Name is that of the observer that reads stacks when the coordinator asks for them.
const Name observe.Name = "stacks"

// A Question asks a node for its ranks' stacks, or as many of them as can be read in the time.
type Question struct {
	Serial uint64
	Within time.Duration
}

// An Answer is a node's reply to the Question with that serial number. It leaves the ranks' hosts empty.
type Answer struct {
	Serial   uint64
	Snapshot Snapshot
}

// A Collector asks a job's nodes for stacks, and merges their answers. It runs on the coordinator's goroutine.
type Collector struct {
	Ask  func(placement.NodeID, Question)
	Host func(placement.NodeID) string

	serial uint64
	round  round
}

// A round is one asking of the nodes. Whoever wants stacks while it is under way shares its result.
type round struct {
	awaited map[placement.NodeID]bool
	parts   []Snapshot
	takers  []func(Snapshot)
	due     <-chan time.Time // nil between rounds
	dueAt   time.Time
}

// Take has take called with the stacks of some nodes, within a limit of time.
func (c *Collector) Take(nodes []placement.NodeID, limit time.Duration, take func(Snapshot)) {
	r := &c.round
	r.takers = append(r.takers, take)
	underWay := r.due != nil
	if dueAt := time.Now().Add(limit); !underWay || dueAt.Before(r.dueAt) {
		r.due, r.dueAt = time.After(limit), dueAt
	}
	if underWay {
		return
	}
	c.serial++
	r.awaited = map[placement.NodeID]bool{}
	for _, node := range nodes {
		r.awaited[node] = true
		c.Ask(node, Question{Serial: c.serial, Within: limit / 8 * 7}) // the rest of the time is for the answer's way
	}
	if len(nodes) == 0 {
		c.EndRound()
	}
}

// Receive takes a node's answer, unless it comes too late.
func (c *Collector) Receive(node placement.NodeID, answer Answer) {
	if answer.Serial != c.serial || !c.round.awaited[node] {
		return
	}
	for _, group := range answer.Snapshot.Groups {
		for i := range group.Ranks {
			group.Ranks[i].Host = c.Host(node)
		}
	}
	c.round.parts = append(c.round.parts, answer.Snapshot)
	c.Forget(node)
}

// Forget stops waiting for a node.
func (c *Collector) Forget(node placement.NodeID) {
	delete(c.round.awaited, node)
	if c.round.due != nil && len(c.round.awaited) == 0 {
		c.EndRound()
	}
}

// Due delivers a value when it is time to call EndRound.
func (c *Collector) Due() <-chan time.Time { return c.round.due }

// EndRound hands over the stacks that have come, and names the nodes that have not answered.
func (c *Collector) EndRound() {
	ended := c.round
	c.round = round{}
	snapshot := Merge(ended.parts...)
	if late := lists.Map(slices.Sorted(maps.Keys(ended.awaited)), c.Host); len(late) > 0 {
		snapshot.Problems = append(snapshot.Problems, "no stacks came in time from "+phrase.List(late))
	}
	for _, take := range ended.takers {
		take(snapshot)
	}
}
