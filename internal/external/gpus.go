package external

import (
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
func (s share) assignGPUs(rank *placement.Rank) error {
	if s.gpuUsers == nil {
		return nil
	}
	var masks []cpuset.CPUs
	for _, user := range s.gpuUsers {
		masks = append(masks, user.Mask)
	}
	node := s.request.Nodes[0]
	node.Allowed, node.CPUQuota = cpuset.Join(masks...), 0
	policy := placement.Policy{Layout: placement.Masks{List: masks}, GPUs: s.gpusEach}
	apps := []placement.App{{Ranks: len(masks), Policy: policy}}
	plan, err := placement.Map(placement.Request{Nodes: []placement.Node{node}, Apps: apps, Oversubscribe: true})
	if err != nil {
		return err
	}
	own := slices.IndexFunc(s.gpuUsers, func(user rankInfo) bool { return user.LocalRank == rank.LocalRank })
	rank.GPUs = plan.Ranks[own].GPUs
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
