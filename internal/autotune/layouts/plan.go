package layouts

import (
	"hash/maphash"
	"slices"
	"strconv"

	"gorun/internal/hostlist"
	"gorun/internal/planner"
	"gorun/internal/spec"
	"gorun/omp"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// usersJob is the job as the user asked for it, with the plan that it gets without further flags.
type usersJob struct {
	line    spec.CommandLine
	environ []string
	nodes   []placement.Node
	usual   *planned
	fixed   fixed
	// widestCore is the most hardware threads that a usable core has.
	widestCore int
}

// planned is a line with its plan.
type planned struct {
	spec *spec.Spec
	*planner.Layout
	// found has the answers of objects, since most nodes are alike, and every rank asks.
	found map[query][]cpuset.CPUs
}

type query struct {
	topology *placement.Topology
	level    placement.Level
	within   cpuset.CPUs
}

// objects is [placement.Topology.Objects] for one of the plan's nodes.
func (p *planned) objects(node placement.NodeID, level placement.Level, within cpuset.CPUs) []cpuset.CPUs {
	key := query{p.Plan.Nodes[node].Topology, level, within}
	objects, known := p.found[key]
	if !known {
		objects = key.topology.Objects(level, within)
		p.found[key] = objects
	}
	return objects
}

// plan plans the user's line with some flags added, on idle nodes: other jobs will have ended by its run.
func (j *usersJob) plan(flags []string) (*planned, error) { return j.planAs(flags, false) }

// planAs is plan, with or without lending, whatever the line says.
func (j *usersJob) planAs(flags []string, lend bool) (*planned, error) {
	line, err := With(j.line, flags)
	if err != nil {
		return nil, err
	}
	built, err := spec.Build(line, j.environ)
	if err != nil {
		return nil, err
	}
	nodes := slices.Clone(j.nodes)
	for i := range nodes {
		nodes[i].Leases = nil
	}
	if len(built.Hosts) == len(nodes) {
		for i, host := range built.Hosts { // slots depend on the flags
			nodes[i].Slots, nodes[i].MaxSlots = host.Slots, host.MaxSlots
		}
	} else if len(built.Hosts) > len(nodes) {
		built.MergeHosts(aliases(built.Hosts, nodes))
	}
	built.Request.Nodes, built.Programs[0].Lend = nodes, lend
	layout, err := planner.Plan(planner.Input{Request: built.Request, Programs: built.Programs, OpenMP: built.OpenMP})
	return &planned{built, layout, map[query][]cpuset.CPUs{}}, err
}

// aliases finds the hosts that are missing from the nodes because they were other names for one of them. The nodes no
// longer say for which, but they do have the merged slots, so each such host is grouped with the node before it.
func aliases(hosts []hostlist.Entry, nodes []placement.Node) (groups [][]string) {
	for _, host := range hosts {
		if groups == nil || slices.ContainsFunc(nodes, func(n placement.Node) bool { return n.Name == host.Name }) {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], host.Name)
	}
	return groups
}

func (p *planned) bySrun() bool {
	_, is := p.spec.Request.Apps[0].Policy.Layout.(placement.SlurmLayout)
	return is
}

// threadsGiven returns the count in the program's OMP_NUM_THREADS, or 0.
func (p *planned) threadsGiven() int {
	preferences, err := omp.Parse(p.Programs[0].Env)
	if err != nil {
		return 0
	}
	return preferences.Threads()
}

// threadsOf returns a rank's thread count. If nothing sets one, OpenMP starts a thread for each CPU of the mask.
func (p *planned) threadsOf(rank placement.Rank) int {
	if threads, err := strconv.Atoi(p.OpenMP[rank.ID].NumThreads); err == nil {
		return threads
	}
	if threads := p.threadsGiven(); threads > 0 {
		return threads
	}
	return rank.Mask.Len()
}

func (p *planned) threads() int {
	least := p.threadsOf(p.Plan.Ranks[0])
	for _, rank := range p.Plan.Ranks {
		least = min(least, p.threadsOf(rank))
	}
	return least
}

func (p *planned) nodesUsed() map[placement.NodeID]bool {
	used := map[placement.NodeID]bool{}
	for _, rank := range p.Plan.Ranks {
		used[rank.Node] = true
	}
	return used
}

// gpus counts the devices that some rank sees.
func (p *planned) gpus() (count int) {
	for _, claim := range p.Plan.GPUClaims() {
		count += claim.Len()
	}
	return count
}

// sound reports whether every thread has a CPU, and no rank straddles a domain.
func (p *planned) sound() bool {
	type share struct {
		topology      *placement.Topology
		usable, owned cpuset.CPUs
	}
	checked, threads := map[share]bool{}, make([]int, len(p.Plan.Nodes))
	for _, rank := range p.Plan.Ranks {
		node, own := p.Plan.Nodes[rank.Node], p.threadsOf(rank)
		threads[rank.Node] += own
		crowded := node.Oversubscribed || threads[rank.Node] > node.Usable.Len()
		if crowded || rank.Binding == placement.UnboundByShortage {
			return false
		}
		if rank.Binding != placement.Bound {
			continue
		}
		key := share{node.Topology, node.Usable, rank.Owned}
		if own > rank.Owned.Len() || !checked[key] && p.straddles(rank.Node, rank.Owned) {
			return false
		}
		checked[key] = true
	}
	return true
}

// straddles reports whether CPUs are neither inside one object of some level nor made of whole ones.
func (p *planned) straddles(node placement.NodeID, cpus cpuset.CPUs) bool {
	for _, level := range domains {
		for _, object := range p.objects(node, level, p.Plan.Nodes[node].Usable) {
			if object.Overlaps(cpus) && !object.Within(cpus) && !cpus.Within(object) {
				return true
			}
		}
	}
	return false
}

// A fingerprint is equal for plans that run the same threads on the same CPUs and GPUs.
type fingerprint uint64

var seed = maphash.MakeSeed()

func (p *planned) fingerprint() fingerprint {
	type share struct {
		node            placement.NodeID
		mask            cpuset.CPUs
		gpus            cpuset.GPUs
		threads, places int
	}
	var hash maphash.Hash
	hash.SetSeed(seed)
	for _, rank := range p.Plan.Ranks {
		places := p.OpenMP[rank.ID].Places
		maphash.WriteComparable(&hash, share{rank.Node, rank.Mask, rank.GPUs, p.threadsOf(rank), len(places)})
		for _, place := range places {
			maphash.WriteComparable(&hash, place)
		}
	}
	return fingerprint(hash.Sum64())
}
