package placement

import (
	"cmp"
	"fmt"

	"gorun/placement/cpuset"
)

// A MemoryPolicy says how a rank's pages are placed on its NUMA nodes. Those are the nodes that are local to its mask,
// unless [Request.MemoryNodes] lists others.
type MemoryPolicy string

const (
	// InheritMemory (the default) leaves a rank the policy that it inherits from the launcher.
	InheritMemory MemoryPolicy = ""
	// LocalMemory takes pages only from the rank's NUMA nodes.
	LocalMemory MemoryPolicy = "local"
	// PreferredMemory takes pages from the rank's NUMA nodes, and from others once those are full.
	PreferredMemory MemoryPolicy = "preferred"
	// InterleavedMemory spreads pages evenly over the rank's NUMA nodes.
	InterleavedMemory MemoryPolicy = "interleave"
)

// Memory says where a rank's pages go: by which policy, and on which NUMA nodes. It is the zero value under
// [InheritMemory].
type Memory struct {
	Policy MemoryPolicy
	Nodes  cpuset.NUMANodes
}

// placeMemory gives each rank the NUMA nodes that are listed for it, or else those that are local to its mask and that
// the job may use.
func (m *mapper) placeMemory(h *host) error {
	policy := m.request.Memory
	if policy == InheritMemory {
		return nil
	}
	usable := h.Topology.numaIDs(func(node NUMANode) bool { return !node.Denied })
	if listed := m.request.MemoryNodes; len(listed) > 0 {
		return h.giveListedMemory(policy, listed, usable)
	}
	for _, r := range h.ranks {
		local := h.Topology.LocalMemory(r.Mask)
		r.Memory = Memory{policy, local.Intersect(usable)}
		switch {
		case r.Memory.Nodes == local && !local.Empty():
			continue
		case r.Memory.Nodes.Empty() && (policy == LocalMemory || usable.Empty()):
			return fmt.Errorf("cannot give rank %d local memory: "+
				"no NUMA node that this job may use on %s (%s) is local to its CPUs %s",
				r.ID, h.Name, cmp.Or(usable.String(), "none"), r.Mask)
		case r.Memory.Nodes.Empty():
			r.Memory.Nodes = usable
		}
		h.warn(fmt.Sprintf("only the NUMA nodes %s have memory for this job, so some ranks' memory is remote", usable))
	}
	return nil
}

func (h *host) giveListedMemory(policy MemoryPolicy, listed []cpuset.NUMANodes, usable cpuset.NUMANodes) error {
	for local, r := range h.ranks {
		nodes := listed[local%len(listed)]
		if nodes.Empty() || !nodes.Within(usable) {
			return fmt.Errorf("cannot give rank %d the memory of NUMA nodes %s: on %s, this job may use %s",
				r.ID, nodes, h.Name, cmp.Or(usable.String(), "none"))
		}
		r.Memory = Memory{policy, nodes}
	}
	return nil
}
