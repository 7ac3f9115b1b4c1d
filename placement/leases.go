package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strconv"

	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/placement/cpuset"
)

// A Lease is the CPUs and GPUs that another job holds on a node. [Map] plans around the leases in [Node.Leases] where
// it can, and sets [Plan.Contended] where it cannot.
type Lease struct {
	// CPUs are the hardware threads that the other job holds. Map avoids the whole of their cores.
	CPUs cpuset.CPUs
	// PID is the process that holds the lease: the other job's launcher, or its agent on this node. Messages name it.
	PID int
	// GPUs are the devices that the other job holds.
	GPUs cpuset.GPUs
	// Waiting says that the other job does not hold the CPUs yet, but came first and waits for them. Map avoids them
	// all the same.
	Waiting bool
}

// Claims returns the CPUs that other jobs should leave to this plan, indexed by [NodeID]: the whole of every core of
// which a bound rank owns a part. They are the CPUs of the [Lease] with which to plan the next job.
func (p *Plan) Claims() []cpuset.CPUs {
	owned := map[NodeID]cpuset.CPUs{}
	for _, rank := range p.Ranks {
		owned[rank.Node] = owned[rank.Node].Union(rank.Owned)
	}
	claims := make([]cpuset.CPUs, len(p.Nodes))
	for id, node := range p.Nodes {
		claims[id] = cmp.Or(node.Topology, &Topology{}).widen(Core, owned[NodeID(id)])
	}
	return claims
}

// GPUClaims returns the GPUs that the plan's ranks are given, indexed by [NodeID].
func (p *Plan) GPUClaims() []cpuset.GPUs {
	claims := make([]cpuset.GPUs, len(p.Nodes))
	for _, rank := range p.Ranks {
		claims[rank.Node] = claims[rank.Node].Union(rank.GPUs)
	}
	return claims
}

// conflictingJobs names the jobs whose leases overlap the plan's CPUs or GPUs, or is empty if there are none.
func (p *Plan) conflictingJobs() string {
	conflicts := p.conflicts()
	return phrase.List(lists.Map(slices.Sorted(maps.Keys(conflicts)), func(id NodeID) string {
		return holders(conflicts[id]) + " on " + p.Nodes[id].Name
	}))
}

// conflicts returns the parts of other jobs' leases that overlap the plan's CPUs and GPUs. A node without such an
// overlap has no entry.
func (p *Plan) conflicts() map[NodeID][]Lease {
	if !slices.ContainsFunc(p.Nodes, func(node PlannedNode) bool { return node.Leases != nil }) {
		return nil
	}
	byNode, gpus := map[NodeID][]Lease{}, p.GPUClaims()
	for id, cpus := range p.Claims() {
		for _, lease := range p.Nodes[id].Leases {
			lease.CPUs, lease.GPUs = lease.CPUs.Intersect(cpus), lease.GPUs.Intersect(gpus[id])
			if lease.hasCPUs() || lease.hasGPUs() {
				byNode[NodeID(id)] = append(byNode[NodeID(id)], lease)
			}
		}
	}
	return byNode
}

func (l Lease) hasCPUs() bool { return !l.CPUs.Empty() }
func (l Lease) hasGPUs() bool { return !l.GPUs.Empty() }

func holders(leases []Lease) string {
	pids := lists.Map(leases, func(lease Lease) string { return strconv.Itoa(lease.PID) })
	if len(pids) > 1 {
		return "processes " + phrase.List(pids)
	}
	return "process " + pids[0]
}

// avoidLeases takes the plan that a job would have if it were alone, and moves it to free cores and GPUs. If the job
// does not fit there, the result is a plan that shares with the other jobs, and says so.
func avoidLeases(request Request, alone *Plan) (*Plan, error) {
	if len(alone.conflicts()) == 0 {
		return alone, nil
	}
	inPlace := onSameNodes(request, alone)
	if moved := move(inPlace, alone); moved != nil {
		return moved, nil
	}
	if elsewhere, found := onNodesWithRoom(request, alone); found {
		if moved := move(elsewhere, alone); moved != nil {
			return moved, nil
		}
	}
	m, crowded := &mapper{request: request}, alone
	// A job that must share cores may still have GPUs of its own.
	if slices.ContainsFunc(alone.Ranks, func(r Rank) bool { return !r.GPUs.Empty() }) {
		other, err := (&mapper{request: inPlace, avoidGPUs: true}).run()
		if err == nil && len(other.conflicts()) > 0 && !sharesGPUs(other) && givesAsMuch(other, alone) {
			m, crowded = &mapper{request: inPlace, avoidGPUs: true}, other
		}
	}
	m.conflicts = crowded.conflicts()
	plan, err := m.run()
	if err == nil {
		plan.Contended = crowded.conflictingJobs()
	}
	return plan, err
}

func sharesGPUs(plan *Plan) bool {
	return slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(plan.conflicts()))...), Lease.hasGPUs)
}

// onSameNodes returns a request that gives each node the ranks that it has in a plan.
func onSameNodes(request Request, plan *Plan) Request {
	request.Apps = slices.Clone(request.Apps)
	for i, ranks := range plan.ranksByApp() {
		app, counts := &request.Apps[i], map[NodeID]int{}
		for _, rank := range ranks {
			counts[rank.Node]++
		}
		app.Ranks, app.Alternatives = len(ranks), nil
		used := slices.Sorted(maps.Keys(counts))
		app.Nodes = lists.Map(used, func(id NodeID) NodeSlots { return NodeSlots{id, counts[id]} })
	}
	return request
}

// ranksByApp returns the ranks of each program. Every program has some, and they are numbered in a row.
func (p *Plan) ranksByApp() (byApp [][]Rank) {
	for rest := p.Ranks; len(rest) > 0; {
		count := sort.Search(len(rest), func(i int) bool { return rest[i].App != rest[0].App })
		byApp, rest = append(byApp, rest[:count]), rest[count:]
	}
	return byApp
}

// move maps a request onto the CPUs and GPUs that no other job has leased. It returns nil unless every rank gets as
// many as it would alone, and stays on its node or belongs to a program that has alternatives.
func move(request Request, alone *Plan) *Plan {
	for _, app := range request.Apps {
		_, pinned := app.Policy.Layout.(Pins)
		intel, _ := app.Policy.Layout.(IntelLayout)
		if pinned || intel.namesCPUs() || request.Select.Ordered || app.Select.Ordered {
			return nil // these name particular CPUs
		}
	}
	moved, err := (&mapper{request: request, avoidLeases: true, avoidGPUs: true}).run()
	if err != nil || len(moved.conflicts()) > 0 || !givesAsMuch(moved, alone) {
		return nil
	}
	for i, was := range alone.Ranks {
		if moved.Ranks[i].Node != was.Node && request.Apps[was.App].Alternatives == nil {
			return nil
		}
	}
	return moved
}

// givesAsMuch reports whether every rank is as well off in the plan moved as it is in the plan alone.
func givesAsMuch(moved, alone *Plan) bool {
	sizes := rankSizes{}
	for i, was := range alone.Ranks {
		now := moved.Ranks[i]
		if now.Binding != was.Binding || now.Unit != was.Unit || now.Threads != was.Threads ||
			moved.Nodes[now.Node].Oversubscribed && !alone.Nodes[was.Node].Oversubscribed ||
			sizes.of(moved, now) < sizes.of(alone, was) || now.GPUs.Len() < was.GPUs.Len() {
			return false
		}
	}
	return distinctGPUs(moved) >= distinctGPUs(alone)
}

func distinctGPUs(plan *Plan) int { return lists.Sum(plan.GPUClaims(), cpuset.GPUs.Len) }

// rankSizes counts the CPUs that a rank owns, in the rank's own unit. It caches a view for each topology.
type rankSizes map[*Topology]*view

func (s rankSizes) of(plan *Plan, rank Rank) int {
	topology := plan.Nodes[rank.Node].Topology
	if s[topology] == nil {
		s[topology] = newView(topology, topology.All())
	}
	return s[topology].count(rank.Unit, rank.Owned)
}

// freeGPUs returns the devices that no other job holds.
func (n Node) freeGPUs() []GPU {
	return lists.Filter(n.Topology.GPUs, func(gpu GPU) bool {
		return !slices.ContainsFunc(n.Leases, func(lease Lease) bool { return lease.GPUs.Has(gpu.ID) })
	})
}

// withoutLeasedGPUs returns a node's topology with the devices that a job may choose from.
func (m *mapper) withoutLeasedGPUs(node Node) *Topology {
	namesDevices := func(app App) bool { return app.Policy.GPUUse != nil && len(app.Policy.GPUUse.Sets) > 0 }
	if !slices.ContainsFunc(node.Leases, Lease.hasGPUs) || slices.ContainsFunc(m.request.Apps, namesDevices) {
		return node.Topology
	}
	topology := *node.Topology
	topology.GPUs = node.freeGPUs()
	return &topology
}

// withoutLeases returns the view without the cores that other jobs have leased. If none would be left, it returns the
// view unchanged, since the job may have no rank on this node and must then not fail for it.
func (v *view) withoutLeases(leases []Lease) *view {
	leases = lists.Filter(leases, Lease.hasCPUs)
	free := v.usable
	for _, lease := range leases {
		free = free.Minus(v.topology.widen(Core, lease.CPUs))
	}
	if free.Empty() || len(leases) == 0 {
		return v
	}
	return v.restrictTo(free, "the lease of "+holders(leases))
}

// warnOfLeasedGPUs warns if the host's ranks, which must have their devices by now, share some with another job.
func (h *host) warnOfLeasedGPUs(conflicts []Lease) {
	if leases := lists.Filter(conflicts, Lease.hasGPUs); len(leases) > 0 {
		h.warn(fmt.Sprintf("another job (%s) holds GPUs that this one needs, so ranks share them; "+
			"--lease wait would queue", holders(leases)))
	}
}

// shareLeasedCPUs handles a node on which the job does not fit beside the other jobs. It unbinds the ranks of a
// balanced job. That is no cause for a warning, since under other launchers such jobs share CPUs too.
func (h *host) shareLeasedCPUs(leases []Lease, balanced bool) {
	outcome := "so ranks share them"
	if balanced {
		outcome = "so ranks are unbound, for the kernel to spread"
		for _, r := range h.ranks {
			h.unbind(r, h.count(r.Unit, r.given))
		}
	}
	h.contended = true
	h.advise(fmt.Sprintf("another job (%s) holds CPUs that this one needs, %s; --lease wait would queue",
		holders(leases), outcome))
}
