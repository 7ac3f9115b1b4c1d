package pmi

import (
	"time"

	"gorun/internal/protocol"
	"gorun/internal/queue"
	"gorun/placement"
)

// HubConfig is what a Hub needs of the job's coordinator.
type HubConfig struct {
	Hosts  []string // by node
	Agents interface {
		Send(placement.NodeID, protocol.Command)
		Multicast([]placement.NodeID, protocol.Command)
	}
	Ranks interface {
		// RunsOn reports whether a node has a rank that has not ended.
		RunsOn(placement.NodeID) bool
		// Name is what messages call a rank.
		Name(placement.RankID) string
	}
	// User is told without waiting.
	User interface {
		Say(message string)
		WarnOnce(subject, message string)
		Print(protocol.Output)
	}
}

// A Hub serves those requests of MPI libraries that no node's Server can answer alone: fences, the addresses of
// ranks on other nodes, the name service and help texts. It runs on the coordinator's goroutine.
type Hub struct {
	HubConfig
	names *nameService

	fences     map[string][]*fence // by key, oldest first
	fencesDone uint64

	helpTexts map[string]*helpText
	repeated  []*helpText // those with copies that have not been reported

	timers *queue.Queue[Timer]
}

// A Timer is something that a Hub has put off, and that is now due.
type Timer struct {
	helpIsDue bool
	lookup    protocol.RequestID // otherwise, this lookup has waited long enough
}

// NewHub returns a Hub, which must be closed.
func NewHub(config HubConfig) *Hub {
	h := &Hub{
		HubConfig: config, fences: map[string][]*fence{}, helpTexts: map[string]*helpText{}, timers: queue.New[Timer](),
	}
	h.names = newNameService(h.reply)
	return h
}

// Serve handles an event from a node, and ignores any that is no request of an MPI library.
func (h *Hub) Serve(node placement.NodeID, event protocol.Event) {
	switch event := event.(type) {
	case protocol.Fence:
		h.enterFence(node, event)
	case protocol.ModexRequest:
		h.Agents.Send(event.To, event)
	case protocol.Reply:
		h.reply(event)
	case protocol.Publish:
		h.names.publish(event)
	case protocol.Lookup:
		h.names.lookup(event)
		if event.Wait > 0 {
			h.after(event.Wait, Timer{lookup: event.ID})
		}
	case protocol.Unpublish:
		h.names.unpublish(event)
	case protocol.Log:
		h.log(node, event)
	case protocol.Unserved:
		h.reportUnserved(node, event)
	case protocol.Unconnected:
		h.User.WarnOnce(event.Why, h.Ranks.Name(event.Rank)+" "+event.Why)
	}
}

// RanksDied completes the fences that have waited only for nodes whose ranks are now all gone.
func (h *Hub) RanksDied() {
	for key := range h.fences {
		h.completeFences(key)
	}
}

// Timers delivers values for Fire.
func (h *Hub) Timers() <-chan Timer { return h.timers.Out() }

// Fire does what was put off.
func (h *Hub) Fire(timer Timer) {
	if timer.helpIsDue {
		h.reportHelpCopies()
	} else {
		h.names.expire(timer.lookup)
	}
}

// Close reports the help texts that are still held back.
func (h *Hub) Close() {
	h.timers.Discard()
	h.reportHelpCopies()
}

func (h *Hub) reply(reply protocol.Reply) { h.Agents.Send(reply.ID.Node, reply) }

func (h *Hub) after(delay time.Duration, timer Timer) {
	timers := h.timers // the delay may outlast the job, and must not keep all of it in memory
	time.AfterFunc(delay, func() { timers.Put(timer) })
}
