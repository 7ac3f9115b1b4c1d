package placement

import "gorun/placement/cpuset"

type (
	// RankID is a rank's number in the job, and its index in Plan.Ranks.
	RankID int
	// NodeID is an index into Plan.Nodes.
	NodeID int
	// AppID numbers the programs of a job from 0.
	AppID int
)

// Node is a host that can take ranks.
type Node struct {
	Name     string
	Topology *Topology
	// Allowed is what the kernel gives the launcher: its affinity mask, within its cgroup.
	Allowed cpuset.CPUs
	// Cgroup is what the launcher's cgroup permits. Empty means the whole node.
	Cgroup cpuset.CPUs
	// Slots is how many ranks the node has room for. Zero means one per usable CPU.
	Slots int
	// MaxSlots, if set, is the most ranks that the node takes even when oversubscribed.
	MaxSlots int
	// CPUQuota, if set, is how many CPUs' worth of time the cgroup grants.
	CPUQuota float64
	// Granted, if set, is how many CPUs a scheduler counts as the job's, on a node that others may be using. If the job
	// is allowed on all of them, a Balanced one that asks for no more leaves its ranks unbound, with so many threads.
	Granted int
	// Leases are other jobs'. They never change how many ranks there are, or how wide.
	Leases []Lease
}

// Plan says where every rank of a job goes. It is plain data: masks, OpenMP
// places and reports are all views of it, so they cannot disagree.
type Plan struct {
	// Nodes holds every node that was offered, in the order offered, with or without ranks.
	Nodes []PlannedNode
	Ranks []Rank
	// Warnings name the compromises that the plan makes.
	Warnings []string
	// Contended, if set, names the other jobs whose leases leave too few CPUs or GPUs for this one.
	Contended string
}

// PlannedNode is a node as a plan uses it.
type PlannedNode struct {
	Node
	// Usable is the part of Allowed that ranks may be placed on.
	Usable cpuset.CPUs
	// Excluded divides the rest of the node's CPUs by what kept them out.
	Excluded []Exclusion
	// Oversubscribed is true when ranks outnumber the CPUs that they run on, so
	// that a waiting rank should yield.
	Oversubscribed bool
}

// Exclusion is a part of a node that ranks may not use.
type Exclusion struct {
	CPUs cpuset.CPUs
	// By names the limit for a person, such as "the cgroup".
	By string
}

// Binding says whether a rank is tied to CPUs of its own and, if not, why.
type Binding uint8

const (
	// Bound ranks own CPUs.
	Bound Binding = iota
	// UnboundByRequest ranks are unbound because the policy says so.
	UnboundByRequest
	// UnboundByShortage ranks have too few CPUs to be bound: the node, its quota or another job leaves too few.
	UnboundByShortage
)

// Rank is one process of a plan.
type Rank struct {
	ID   RankID
	App  AppID
	Node NodeID
	// LocalRank counts the node's ranks from 0, in the order of their ids.
	LocalRank int
	Binding   Binding
	// Mask is the rank's affinity mask: all the CPUs that its program may use if it is unbound.
	Mask cpuset.CPUs
	// Owned is the part of Mask that is for this rank's threads. It is empty if the rank is unbound.
	Owned cpuset.CPUs
	// Unit is what counts as one CPU for this rank: Core or HWThread.
	Unit Level
	// Threads is the thread count that the policy implies, or 0 for one per CPU owned.
	Threads int
	Memory  Memory
	GPUs    cpuset.GPUs
	Tile    Tile
}
