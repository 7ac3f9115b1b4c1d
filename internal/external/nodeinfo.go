package external

import (
	"gorun/placement"
	"gorun/placement/cpuset"
)

// A rankInfo is what a rank tells the others on its node: what its launcher gave it, and what it asks for.
type rankInfo struct {
	LocalRank int
	Mask      cpuset.CPUs
	Threads   int `json:",omitzero"`
	// GPUs are the devices that the rank can use, if it wants any.
	GPUs      []placement.GPU     `json:",omitzero"`
	GPUVendor placement.GPUVendor `json:",omitzero"`
	// Flags is a digest of the rest of the rank's request.
	Flags string
}

// A nodeInfo is what all of a node's ranks plan from. It includes the topology, so that only the leader pays for
// discovering that.
type nodeInfo struct {
	Topology *placement.Topology
	CPUQuota float64
	// Ranks has an entry per local rank, without a mask if the rank did not come.
	Ranks []rankInfo
}

// assumeAbsent counts the ranks that did not come to the rendezvous. If this rank is unbound, it fills them in as
// unbound too, so that a rank that comes late still finds its part of the node free.
func (r nodeInfo) assumeAbsent(localRank int) (absent int) {
	own := r.Ranks[localRank]
	unbound := r.Topology.All().Within(own.Mask)
	for i, c := range r.Ranks {
		if !c.Mask.Empty() {
			continue
		}
		absent++
		if unbound {
			r.Ranks[i], r.Ranks[i].LocalRank = own, i
		}
	}
	return absent
}
