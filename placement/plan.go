package placement

import "gorun/placement/cpuset"

type (
	// A RankID is a rank's number in the job, and its index in [Plan.Ranks].
	RankID int
	// A NodeID is a node's index in [Request.Nodes] and in [Plan.Nodes].
	NodeID int
	// An AppID is a program's index in [Request.Apps].
	AppID int
)

// A Node is a host that can take ranks. Only Name, Topology and Allowed are required. Nodes with the same hardware
// should share one Topology, which lets [Map] plan them together.
type Node struct {
	Name     string
	Topology *Topology
	// Allowed is the CPUs that the job may use, which are normally those of the launcher's affinity mask.
	Allowed cpuset.CPUs
	// Cgroup is the CPUs that the launcher's cgroup permits, and limits Allowed. Empty means the whole node.
	Cgroup cpuset.CPUs
	// Slots is how many ranks the node has room for. Zero means one per usable CPU.
	Slots int
	// MaxSlots, if set, is the most ranks that the node takes even when oversubscribed.
	MaxSlots int
	// CPUQuota, if set, is how many CPUs' worth of time the cgroup grants. If that is less than the usable CPUs, the
	// ranks of a [Balanced] job are left unbound, and share that many threads.
	CPUQuota float64
	// Granted, if set, is how many CPUs a scheduler counts as the job's on a node that other jobs may be using, without
	// saying which ones. If the job is allowed on the whole node, the ranks of a [Balanced] job that asks for no more
	// than Granted are left unbound, and share that many threads.
	Granted int
	// Leases are the CPUs and GPUs that other jobs hold. They may move the job's ranks, but never change how many ranks
	// there are or how many CPUs each has.
	Leases []Lease
}

// A Plan says where every rank of a job goes. It is plain data. Affinity masks, OpenMP places and reports are all
// derived from it, so they cannot disagree.
type Plan struct {
	// Nodes holds every node of the request, in the same order, whether or not it got ranks.
	Nodes []PlannedNode
	// Ranks holds the ranks of all the programs, indexed by [RankID].
	Ranks []Rank
	// Warnings tell the user where the job gets less than it asked for.
	Warnings []string
	// Advice tells the user where the job gets what it asked for, but leaves CPUs idle, shares them or the like.
	Advice []string
	// Contended is empty unless other jobs' leases leave too few CPUs or GPUs for this job, which then shares some with
	// them. It names those jobs for the user, as in "process 4711 on n1".
	Contended string
}

// A PlannedNode is a node of the request, together with what the plan made of it.
type PlannedNode struct {
	Node
	// Usable is the part of Allowed that ranks may be placed on.
	Usable cpuset.CPUs
	// Excluded holds the rest of the node's CPUs, grouped by the limit that kept ranks off them.
	Excluded []Exclusion
	// Oversubscribed is true when the node's ranks must share CPUs, with each other or with another job, so that a rank
	// that waits should yield its CPU.
	Oversubscribed bool
}

// An Exclusion is a part of a node that ranks may not use.
type Exclusion struct {
	CPUs cpuset.CPUs
	// By names the limit that excludes the CPUs, in words for the user, such as "the cgroup".
	By string
}

// A Binding says whether a rank is tied to CPUs of its own and, if not, why.
type Binding uint8

const (
	// Bound means that the rank is tied to its mask, and owns some or all of it.
	Bound Binding = iota
	// UnboundByRequest means that the rank's policy is [BindNever].
	UnboundByRequest
	// UnboundByShortage means that the node, its CPU quota, a scheduler's grant or another job leaves too few CPUs to
	// bind the rank.
	UnboundByShortage
)

// A Rank is one process of a plan.
type Rank struct {
	ID   RankID
	App  AppID
	Node NodeID
	// LocalRank numbers the ranks of one node from 0, in the order of their ids.
	LocalRank int
	Binding   Binding
	// Mask is the rank's affinity mask. For an unbound rank it is all the CPUs that the rank's program may use.
	Mask cpuset.CPUs
	// Owned is the part of Mask that is meant for this rank's threads. It is less than Mask where ranks share a mask,
	// as under [Policy.BindTo], and empty if the rank is unbound.
	Owned cpuset.CPUs
	// Borrowable are the CPUs that the other ranks of this rank's group own, on which its threads may run while those
	// ranks wait in MPI. Seat numbers the ranks of a group from 0. [Map] leaves both unset.
	Borrowable cpuset.CPUs
	Seat       int
	// Unit is what counts as one CPU for this rank: [Core] or [HWThread].
	Unit Level
	// Threads is the thread count that the policy implies, or 0 for one thread on each CPU that the rank owns.
	Threads int
	Memory  Memory
	// GPUs are the devices that the rank is to see, and Tile may narrow a single device to a part of it.
	GPUs cpuset.GPUs
	Tile Tile
}
