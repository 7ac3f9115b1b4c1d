package coordinator

import (
	"cmp"
	"errors"
	"fmt"

	"gorun/internal/planner"
	"gorun/internal/protocol"
	"gorun/placement"
)

// A spawn is a request for more ranks. Spawns are served one at a time, so that each sees what the last has taken.
type spawn struct {
	protocol.Spawn

	// These are set once the agents are preparing the spawn.
	layout   *planner.Layout
	world    string
	prepared int // counts the agents that have answered
	refusal  string
}

func (c *coordinator) onSpawn(request protocol.Spawn) {
	c.spawns = append(c.spawns, &spawn{Spawn: request})
	if len(c.spawns) == 1 {
		c.beginSpawn()
	}
}

func (c *coordinator) beginSpawn() {
	if err := c.prepareSpawn(c.spawns[0]); err != nil {
		c.spawns[0].refusal = err.Error()
		c.endSpawn()
	}
}

func (c *coordinator) prepareSpawn(s *spawn) (err error) {
	if c.lost > 0 {
		return errors.New("the job has lost a node")
	}
	if s.layout, err = c.job.PlanSpawn(s.Spawn, c.ranks.ended); err != nil {
		return err
	}
	spawned := c.job
	spawned.Layout, spawned.Stdin = s.layout, nil
	if err := spawned.resolveDirs(); err != nil {
		return err
	}
	prepare := spawned.describe(c.inbox.hosts)
	s.world = prepare.World.Name
	prepare.World.Parent, prepare.World.Values = s.Parent, s.Values
	prepare.World.First = placement.RankID(c.ranks.size())
	c.agents.Broadcast(prepare)
	return nil
}

func (c *coordinator) onSpawnPrepared(prepared protocol.Prepared) {
	s := c.spawns[0]
	s.refusal = cmp.Or(s.refusal, prepared.Refusal)
	if s.prepared++; s.prepared == c.nodes {
		c.endSpawn()
	}
}

// endSpawn starts the ranks or says why not, and goes on to the next request.
func (c *coordinator) endSpawn() {
	s := c.spawns[0]
	starts := s.refusal == "" && c.phase == running && !c.finished()
	if starts {
		c.addRanks(s.layout)
		c.agents.Broadcast(protocol.Start{})
		for _, warning := range s.layout.Warnings {
			c.user.warn("MPI_Comm_spawn: " + warning)
		}
	} else if s.refusal != "" {
		c.user.Say(fmt.Sprintf("cannot spawn for %s: %s", c.ranks.Name(s.Parent), s.refusal))
	}
	c.agents.Send(s.ID.Node, protocol.Reply{ID: s.ID, Data: []byte(s.world), Failed: !starts})
	if c.spawns = c.spawns[1:]; len(c.spawns) > 0 {
		c.beginSpawn()
	}
}

func (c *coordinator) addRanks(spawned *planner.Layout) {
	// Making a file may block, as for a FIFO. If it fails, the rank's first write reports that.
	output, first := c.job.Output, placement.RankID(c.ranks.size())
	c.user.Do(func() { _ = output.AddRanks(first, len(spawned.Plan.Ranks)) })
	c.job.Layout = c.job.With(spawned)
	c.ranks.grow(c.job.Plan)
}
