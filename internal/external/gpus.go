package external

import (
	"cmp"
	"fmt"
	"slices"

	"gorun/internal/phrase"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// usersOfGPUs returns the ranks that see the same GPUs as this one, itself included.
func (r nodeInfo) usersOfGPUs(own rankInfo) []rankInfo {
	return slices.DeleteFunc(slices.Clone(r.Ranks), func(c rankInfo) bool {
		return c.Mask.Empty() || !slices.Equal(c.GPUs, own.GPUs)
	})
}

// assignGPUs gives a rank its GPUs, if the request left them out. It gets those that are nearest to the mask that its
// launcher gave it.
func (s share) assignGPUs(plan *placement.Plan, rank *placement.Rank) error {
	if s.gpuUsers == nil {
		return nil
	}
	var masks []cpuset.CPUs
	for _, user := range s.gpuUsers {
		masks = append(masks, user.Mask)
	}
	node := s.request.Nodes[0]
	node.Allowed, node.CPUQuota = cpuset.Join(masks...), 0
	mapWith := func(gpus int) (*placement.Plan, error) {
		policy := placement.Policy{Layout: placement.Masks{List: masks}, GPUs: gpus}
		apps := []placement.App{{Ranks: len(masks), Policy: policy}}
		return placement.Map(placement.Request{Nodes: []placement.Node{node}, Apps: apps, Oversubscribe: true})
	}
	with, err := mapWith(s.gpusEach)
	without, errWithout := mapWith(0)
	if err != nil || errWithout != nil {
		return cmp.Or(err, errWithout)
	}
	own := slices.IndexFunc(s.gpuUsers, func(user rankInfo) bool { return user.LocalRank == rank.LocalRank })
	rank.GPUs = with.Ranks[own].GPUs
	for _, warning := range with.Warnings {
		// Only the warnings about GPUs are kept. Those about CPUs do not hold, since the real plan divides the masks.
		if !slices.Contains(without.Warnings, warning) {
			plan.Warnings = append(plan.Warnings, warning)
		}
	}
	return nil
}

// checkGPUCount refuses ranks that want more GPUs than they can use. The planner cannot make this check, since the
// request that it gets permits oversubscribing the CPUs, which permits sharing GPUs too.
func checkGPUCount(request placement.Request, gpus, ranks int) error {
	each := request.Apps[0].Policy.GPUs
	if each > gpus {
		return fmt.Errorf("cannot give a rank %s: it can use %d", phrase.Count(each, "GPU"), gpus)
	}
	if each*ranks > gpus && !request.Oversubscribe {
		return fmt.Errorf("cannot give %s %s each: they can use %d; --oversubscribe lets ranks share GPUs",
			phrase.Count(ranks, "rank"), phrase.Count(each, "GPU"), gpus)
	}
	return nil
}
