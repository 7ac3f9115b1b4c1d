package external

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"gorun/internal/lists"
	"gorun/internal/node/cgroup"
	"gorun/internal/node/gpu"
	"gorun/internal/node/hwloc"
	"gorun/internal/phrase"
	"gorun/internal/planner"
	"gorun/internal/sys/environ"
	"gorun/omp"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// A Request is a running rank to place.
type Request struct {
	Task Task
	// Mask is the affinity mask that the rank's launcher gave it.
	Mask cpuset.CPUs
	// Job has one program, and no nodes or rank count.
	Job planner.Input
	// Wait bounds the wait for the node's other ranks.
	Wait time.Duration
	// Warn and Refuse are called in only one rank of the node, with the messages of all its ranks.
	Warn, Refuse func(message string)
}

// A Place is where a rank and its threads go.
type Place struct {
	Node   placement.PlannedNode
	Rank   placement.Rank
	OpenMP omp.Settings
	// JobCPUs are all the CPUs that the launcher gave to the node's ranks.
	JobCPUs cpuset.CPUs
}

// ErrRefused says that the ranks cannot be placed, and that one rank of the node has already told the user why.
var ErrRefused = errors.New("refused")

// Place works out which part of its mask is the rank's own. If any rank of the node cannot be placed, all of them get
// ErrRefused.
func (q Request) Place() (place Place, err error) {
	r := nodeInfo{Ranks: make([]rankInfo, q.Task.LocalSize)}
	r.Ranks[q.Task.LocalRank], err = q.rankInfo()
	prepare := func() {
		topology, _, failed := hwloc.Discover()
		if failed == nil && q.Job.Request.UsesDevices() {
			topology, failed = hwloc.WithDevices(topology)
		}
		r.Topology, r.CPUQuota, err = topology, cgroup.Quota(), errors.Join(err, failed)
	}
	var m rendezvous
	reason := fmt.Sprintf("did not run gorun within %s (see --sibling-wait)", q.Wait)
	if q.Task.LocalSize > 1 {
		slog.Debug("waiting for the node's other ranks", "rank", q.Task.Rank, "local_size", q.Task.LocalSize)
		if err := m.exchange(q.Task, &r, q.Wait, prepare); err != nil {
			reason = fmt.Sprintf("could not be asked (%v)", err)
		}
	}
	if r.Topology == nil {
		prepare()
	}
	var result outcome
	if err == nil {
		if absent := r.assumeAbsent(q.Task.LocalRank); absent > 0 {
			q.Job.Warnings = append(q.Job.Warnings, fmt.Sprintf("%d of this node's %s %s, so ranks may share CPUs",
				absent, phrase.Count(q.Task.LocalSize, "rank"), reason))
		}
		place, result.Warnings, err = q.plan(r)
	}
	if err != nil {
		result.Refusal = err.Error()
	}
	if !m.conclude(result, q.announce) {
		return place, ErrRefused
	}
	return place, nil
}

func (q Request) rankInfo() (rankInfo, error) {
	c := rankInfo{LocalRank: q.Task.LocalRank, Mask: q.Mask}
	job, policy := q.Job.Request, q.Job.Request.Apps[0].Policy
	if balanced, ok := policy.Layout.(placement.Balanced); ok {
		c.Threads, policy.Layout = balanced.Threads, placement.Balanced{}
	}
	job.Apps = nil
	c.Flags = environ.Digest(fmt.Sprintf("%v %T %[2]v %v", job, policy.Layout, policy))
	if policy.GPUs == 0 {
		return c, nil
	}
	devices, err := gpu.Discover(&placement.Topology{}, q.Job.Programs[0].Env)
	if err == nil {
		c.GPUs, c.GPUVendor = devices.GPUs, devices.GPUVendor
	}
	return c, err
}

// plan plans for the ranks that were given the same mask as this one. They all start from the same
// nodeInfo, so their plans agree.
func (q Request) plan(r nodeInfo) (Place, []string, error) {
	own, job := r.Ranks[q.Task.LocalRank], q.Job
	share, err := newShare(job.Request, r, own)
	if err != nil {
		return Place{}, nil, err
	}
	job.Request = share.request
	job.Warnings = slices.Concat(job.Warnings, share.warnings)
	// The node's other ranks count as a second program, which gets no OpenMP settings here: each works out its own.
	job.Programs = slices.Repeat(job.Programs, 2)
	job.OpenMP = []*omp.Preferences{job.OpenMP[0], nil}
	var index int
	job.Revise = func(plan *placement.Plan) error {
		index = r.extendToNode(plan, own)
		return share.assignGPUs(&plan.Ranks[index])
	}
	layout, err := planner.Plan(job)
	if err != nil {
		return Place{}, nil, share.blame(err)
	}
	all := cpuset.Join(lists.Map(r.Ranks, func(info rankInfo) cpuset.CPUs { return info.Mask })...)
	return Place{layout.Plan.Nodes[0], layout.Plan.Ranks[index], layout.OpenMP[index], all}, layout.Warnings, nil
}

// extendToNode takes the plan for this rank's mask, and adds a rank for each of the node's other masks, so that
// warnings can be about the node as a whole. It returns the index of this rank in the plan.
func (r nodeInfo) extendToNode(plan *placement.Plan, own rankInfo) (index int) {
	planned := plan.Ranks
	plan.Ranks = nil
	added := map[cpuset.CPUs]bool{{}: true}
	for i, info := range r.Ranks {
		rank := placement.Rank{Mask: info.Mask, Owned: info.Mask}
		if info.Mask == own.Mask {
			rank, planned = planned[0], planned[1:]
		} else if added[info.Mask] {
			continue
		}
		added[info.Mask] = true
		rank.ID, rank.LocalRank, rank.App = placement.RankID(i), i, 1
		if i == own.LocalRank {
			index, rank.App = len(plan.Ranks), 0
		}
		plan.Ranks = append(plan.Ranks, rank)
	}
	return index
}

func (q Request) announce(result outcome) {
	if result.Refusal != "" {
		q.Refuse(result.Refusal)
		return
	}
	for _, warning := range result.Warnings {
		q.Warn(warning)
	}
}
