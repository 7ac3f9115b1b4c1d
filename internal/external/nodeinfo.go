package external

import (
	"gorun/placement"
	"gorun/placement/cpuset"
)

// A rankInfo is what a rank was given, and what it means to do with it.
type rankInfo struct {
	LocalRank int
	Mask      cpuset.CPUs
	Threads   int `json:",omitzero"`
	// GPUs are those that it can use, if it wants any.
	GPUs      []placement.GPU     `json:",omitzero"`
	GPUVendor placement.GPUVendor `json:",omitzero"`
	// Flags is a digest of the rest of its request.
	Flags string
}

// A nodeInfo is what all the ranks plan from. The leader alone pays for reading the topology.
type nodeInfo struct {
	Topology *placement.Topology
	CPUQuota float64
	// Ranks has an entry per local rank, without a mask if the rank did not come.
	Ranks []rankInfo
}

// assumeAbsent counts the ranks that did not come. Beside a rank that is unbound they are taken
// to be unbound too, so that one who comes late still finds its part free.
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
