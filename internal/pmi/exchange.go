package pmi

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"sync"

	"gorun/internal/protocol"
	"gorun/placement"
	"gorun/pmixbind"
)

// pending remembers who waits for the coordinator or another node.
type pending struct {
	mu         sync.Mutex
	fences     map[string][]func(protocol.FenceDone) // by key, oldest first
	requests   map[protocol.RequestID]pmixbind.Reply
	lastSerial uint64
}

// fence contributes to a fence, and has done called with what all its nodes brought.
func (s *Server) fence(part protocol.Fence, done func(protocol.FenceDone)) {
	s.pending.mu.Lock()
	defer s.pending.mu.Unlock()
	s.pending.fences[part.Key] = append(s.pending.fences[part.Key], done)
	s.config.Report(part)
}

// FenceDone completes a fence, if this node has a part in it.
func (s *Server) FenceDone(fence protocol.FenceDone) {
	s.pending.mu.Lock()
	waiting := s.pending.fences[fence.Key]
	if len(waiting) > 1 {
		s.pending.fences[fence.Key] = waiting[1:]
	} else {
		delete(s.pending.fences, fence.Key)
	}
	s.pending.mu.Unlock()
	if len(waiting) > 0 {
		waiting[0](fence)
	}
}

// newRequest returns the id under which Reply will call reply.
func (s *Server) newRequest(reply pmixbind.Reply) protocol.RequestID {
	s.pending.mu.Lock()
	defer s.pending.mu.Unlock()
	s.pending.lastSerial++
	id := protocol.RequestID{Node: s.config.Node, Serial: s.pending.lastSerial}
	s.pending.requests[id] = reply
	return id
}

// Reply takes the answer to one of this node's requests.
func (s *Server) Reply(reply protocol.Reply) {
	s.pending.mu.Lock()
	done := s.pending.requests[reply.ID]
	delete(s.pending.requests, reply.ID)
	s.pending.mu.Unlock()
	if done != nil {
		done(reply.Data, !reply.Failed)
	}
}

// ServeModex answers another node once the local process has published.
func (s *Server) ServeModex(request protocol.ModexRequest) {
	s.pmix.Published(request.Proc, func(data []byte, ok bool) {
		s.config.Report(protocol.Reply{ID: request.ID, Data: data, Failed: !ok})
	})
}

// fenceKey is the same on every node that fences over these processes.
func fenceKey(procs []pmixbind.Proc) string {
	hash := fnv.New128a()
	for _, proc := range slices.SortedFunc(slices.Values(procs), func(a, b pmixbind.Proc) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Rank, b.Rank))
	}) {
		fmt.Fprintln(hash, proc.Namespace, proc.Rank)
	}
	return string(hash.Sum(nil))
}

// fenceAmong contributes to a fence of the processes' nodes. It reports false if one of them is unknown.
func (s *Server) fenceAmong(procs []pmixbind.Proc, key string, data []byte, done func(protocol.FenceDone)) bool {
	nodes := s.nodesOf(procs...)
	if nodes == nil {
		return false
	}
	part := protocol.Fence{Key: key + fenceKey(procs), Nodes: len(nodes), Data: data}
	if s.namespace(procs[0].Namespace).world.FaultTolerant {
		part.Among = nodes
	}
	s.fence(part, done)
	return true
}

// nodesOf returns the nodes of those processes that have not died, or nil if any such process is unknown.
func (s *Server) nodesOf(procs ...pmixbind.Proc) []placement.NodeID {
	var nodes []placement.NodeID
	seen := map[placement.NodeID]bool{}
	for _, proc := range procs {
		namespace := s.namespace(proc.Namespace)
		if namespace == nil {
			return nil
		}
		members, first := namespace.world.Members, namespace.world.First
		switch {
		case proc.Rank == pmixbind.AllRanks:
		case int(proc.Rank) < len(members):
			members = members[proc.Rank:][:1]
			first += placement.RankID(proc.Rank)
		default:
			return nil
		}
		for i, member := range members {
			if !seen[member.Node] && !s.isDead(first+placement.RankID(i)) {
				nodes = append(nodes, member.Node)
				seen[member.Node] = true
			}
		}
	}
	return nodes
}
