package external

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"gorun/placement"
	"gorun/placement/cpuset"
)

// A share is the placement request for the ranks to which their launcher gave the same mask.
type share struct {
	request  placement.Request
	ranks    []rankInfo
	warnings []string
	// gpuUsers is set if GPUs are left out of the request, and assigned afterwards. It lists the ranks that see the
	// same GPUs, each of which wants gpusEach of them.
	gpuUsers []rankInfo
	gpusEach int
}

func newShare(request placement.Request, r nodeInfo, own rankInfo) (share, error) {
	s := share{ranks: slices.DeleteFunc(slices.Clone(r.Ranks), func(c rankInfo) bool { return c.Mask != own.Mask })}
	if slices.ContainsFunc(s.ranks, func(c rankInfo) bool { return c.Flags != own.Flags }) {
		return s, fmt.Errorf("the ranks that share CPUs %s must all have the same placement flags", own.Mask)
	}
	part := splitOverlaps(r, own.Mask)
	if part.Empty() {
		part = own.Mask
		s.warnings = []string{"the launcher gave ranks masks that overlap, and some have no CPU to themselves"}
	}

	policy, gpuUsers := request.Apps[0].Policy, r.usersOfGPUs(own)
	if err := checkGPUCount(request, len(own.GPUs), len(gpuUsers)); err != nil {
		return s, err
	}
	// A rank's CPUs can follow its GPUs only if the ranks that share its mask are those that share its GPUs.
	sameRank := func(a, b rankInfo) bool { return a.LocalRank == b.LocalRank }
	if policy.GPUs > 0 && (len(s.ranks) == 1 || !slices.EqualFunc(gpuUsers, s.ranks, sameRank)) {
		s.gpuUsers, s.gpusEach = gpuUsers, policy.GPUs
		policy.GPUs = 0
	}

	host, err := os.Hostname()
	topology := *r.Topology
	topology.GPUs, topology.GPUVendor = own.GPUs, own.GPUVendor
	quota := r.CPUQuota * float64(len(s.ranks)) / float64(len(r.Ranks))
	request.Nodes = []placement.Node{{Name: host, Topology: &topology, Allowed: part, CPUQuota: quota}}
	request.Apps = []placement.App{{Ranks: len(s.ranks), Policy: policy}}
	if layout, balanced := policy.Layout.(placement.Balanced); balanced {
		balance(&request, layout, s.ranks)
	}
	s.request = request
	return s, err
}

// NarrowsCPUs reports whether a request keeps to some of the CPUs that the launcher has given.
func NarrowsCPUs(r placement.Request) bool {
	return len(r.Select.Indexes)+len(r.Select.CPUs) > 0 || r.CoreKind != placement.AllCores
}

// balance adapts a request with the default layout to ranks that are already running, whose number cannot be reduced to
// fit the CPUs.
func balance(request *placement.Request, layout placement.Balanced, sharers []rankInfo) {
	node, policy := request.Nodes[0], request.Apps[0].Policy
	narrowed := NarrowsCPUs(*request)
	request.Oversubscribe = request.Oversubscribe || !narrowed
	switch {
	case narrowed, node.CPUQuota > 0 && node.CPUQuota < float64(node.Allowed.Len()):
	case len(sharers) == 1:
		request.Apps[0].Policy.Layout = placement.Masks{List: []cpuset.CPUs{node.Allowed}}
		return
	case len(sharers) > len(node.Topology.Objects(cmp.Or(policy.Unit, placement.Core), node.Allowed)):
		policy.Unit = placement.HWThread
	}
	// Consecutive ranks with the same thread count are planned as one program.
	request.Apps = nil
	for i, c := range sharers {
		if i == 0 || c.Threads != sharers[i-1].Threads {
			layout.Threads = c.Threads
			policy.Layout = layout
			request.Apps = append(request.Apps, placement.App{Policy: policy})
		}
		request.Apps[len(request.Apps)-1].Ranks++
	}
}

// splitOverlaps returns the part of the mask own that is left to its ranks. A core that is in several masks goes to
// the mask that has the fewest CPUs per rank so far.
func splitOverlaps(r nodeInfo, own cpuset.CPUs) cpuset.CPUs {
	if !slices.ContainsFunc(r.Ranks, func(c rankInfo) bool { return c.Mask != own && c.Mask.Overlaps(own) }) {
		return own
	}
	var masks []cpuset.CPUs
	var once, twice cpuset.CPUs
	ranks, parts := map[cpuset.CPUs]int{}, map[cpuset.CPUs]cpuset.CPUs{}
	for _, c := range r.Ranks {
		ranks[c.Mask]++
		if ranks[c.Mask] == 1 {
			masks = append(masks, c.Mask)
			twice = twice.Union(once.Intersect(c.Mask))
			once = once.Union(c.Mask)
		}
	}
	for _, mask := range masks {
		parts[mask] = mask.Minus(twice)
	}
	need := func(a, b cpuset.CPUs) int {
		return cmp.Or(cmp.Compare(parts[a].Len()*ranks[b], parts[b].Len()*ranks[a]), cmp.Compare(a.Len(), b.Len()))
	}
	for _, core := range r.Topology.Objects(placement.Core, twice) {
		for !core.Empty() {
			users := slices.DeleteFunc(slices.Clone(masks), func(mask cpuset.CPUs) bool { return !mask.Overlaps(core) })
			winner := slices.MinFunc(users, need)
			parts[winner] = parts[winner].Union(core.Intersect(winner))
			core = core.Minus(winner)
		}
	}
	return parts[own]
}
