package pmi

import (
	"slices"

	"gorun/internal/protocol"
	"gorun/placement"
)

// A fence is one MPI fence or barrier that waits for some of its nodes.
type fence struct {
	latest protocol.Fence
	// arrivals lists the nodes that have entered the fence, and arrived is the same as a set.
	arrivals []placement.NodeID
	arrived  map[placement.NodeID]bool
	parts    [][]byte
}

func (h *Hub) enterFence(node placement.NodeID, part protocol.Fence) {
	open := h.fences[part.Key]
	i := slices.IndexFunc(open, func(f *fence) bool { return !f.arrived[node] })
	if i < 0 {
		i = len(open)
		open = append(open, &fence{arrived: map[placement.NodeID]bool{}})
		h.fences[part.Key] = open
	}
	f := open[i]
	f.latest = part
	f.arrived[node] = true
	f.arrivals = append(f.arrivals, node)
	f.parts = append(f.parts, part.Data)
	h.completeFences(part.Key)
}

// completeFences answers the fences with this key, oldest first, until one has to go on waiting.
func (h *Hub) completeFences(key string) {
	for _, f := range h.fences[key] {
		if h.waits(f) {
			return
		}
		h.fences[key] = h.fences[key][1:]
		h.fencesDone++
		done := protocol.FenceDone{Key: key, Data: slices.Concat(f.parts...), Serial: h.fencesDone}
		h.Agents.Multicast(f.arrivals, done)
	}
	delete(h.fences, key)
}

// waits reports whether a node is missing. In a fault-tolerant job, one whose ranks have all died is not missed.
func (h *Hub) waits(f *fence) bool {
	if f.latest.Among == nil {
		return len(f.arrivals) < f.latest.Nodes
	}
	return slices.ContainsFunc(f.latest.Among, func(node placement.NodeID) bool {
		return !f.arrived[node] && h.Ranks.RunsOn(node)
	})
}
