package placement

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gorun/internal/lists"
	"gorun/placement/cpuset"
)

// These are the limits of a request: [Map] refuses a larger one.
const (
	MaxRanks        = 1 << 22
	MaxRanksPerNode = 1 << 14
	MaxNodes        = 1 << 16
)

// A Request describes a job to place. Only Nodes and Apps are required.
//
// A node's usable CPUs are worked out before any rank is placed: WholeCgroup, Select, CoreKind and Reserve apply to its
// [Node.Allowed], in that order.
type Request struct {
	// Nodes are the hosts that may take ranks.
	Nodes []Node
	// Apps are the job's programs. Each takes the room that the earlier ones left, and continues their rank numbers.
	Apps []App
	// WholeCgroup lets the job use all the CPUs of each node's cgroup, whatever [Node.Allowed] says.
	WholeCgroup bool
	// Select narrows every node to some of its allowed CPUs.
	Select Selection
	// CoreKind narrows every node to the cores of one kind.
	CoreKind CoreKind
	// Reserve sets some of the remaining CPUs aside for the system.
	Reserve Reservation
	// Oversubscribe permits more ranks than slots, and ranks that share GPUs.
	Oversubscribe bool
	// Memory is the memory policy of every rank.
	Memory MemoryPolicy
	// MemoryNodes, if set, lists the NUMA nodes of each of a node's ranks in turn. By default, a rank's NUMA nodes are
	// those that are local to its mask.
	MemoryNodes []cpuset.NUMANodes
}

// A Selection names some of a node's allowed CPUs, either by index or by kernel id. The zero value names them all.
type Selection struct {
	// Indexes are positions among the allowed CPUs, counted in the program's [Policy.Unit]. In [Request.Select] they
	// count in the unit of the first program.
	Indexes []cpuset.Index
	// CPUs are kernel ids, which must all be allowed.
	CPUs []cpuset.CPU
	// Ordered gives ranks their CPUs one after another, in the order listed.
	Ordered bool
}

func (s Selection) narrows() bool { return len(s.Indexes)+len(s.CPUs) > 0 }

func (s Selection) check() error {
	switch {
	case len(s.Indexes) > 0 && len(s.CPUs) > 0:
		return errors.New("a CPU set holds indexes or kernel ids, not both")
	case s.Ordered && !s.narrows():
		return errors.New("ranks cannot take CPUs in the order listed: no CPU set lists any")
	}
	return nil
}

// A Reservation counts the cores, and the further hardware threads, that are set aside on each node. They are taken
// from the end of each package in turn.
type Reservation struct {
	Cores, HWThreads int
}

// An App is one program of a job.
type App struct {
	// Ranks is how many ranks to start. Zero means as many as the nodes have room for under the policy.
	Ranks  int
	Policy Policy
	// Select, if set, takes the place of [Request.Select] for this program.
	Select Selection
	// Nodes, if set, are the only nodes that the program may use. Programs with the same nodes should share one slice,
	// which lets [Map] go through it once for them all.
	Nodes []NodeSlots
	// Sequence, if set, names the node of each rank, and so takes the place of [Policy.Sharing] and [Policy.Order].
	Sequence []NodeID
	// Alternatives, if set, lets the program move to other nodes when leases leave no room on the nodes that it would
	// otherwise take.
	Alternatives *Alternatives
}

// Alternatives are the nodes on which a program may run when other jobs' leases keep it off its first choice.
type Alternatives struct {
	Nodes []NodeSlots
	// SameCount makes the program use as many nodes as it would have used without the leases.
	SameCount bool
}

// NodeSlots names a node that a program may use, and how much of it.
type NodeSlots struct {
	Node NodeID
	// Slots, if set, is the most of the node's slots that the program takes.
	Slots int
}

// withDefaults returns the request with its defaults filled in, or an error if the request is invalid.
func (r Request) withDefaults() (Request, error) {
	switch {
	case len(r.Nodes) == 0 || len(r.Apps) == 0:
		return r, errors.New("a job needs a node and a program")
	case len(r.Nodes) > MaxNodes:
		return r, fmt.Errorf("%d nodes are past the limit of %d", len(r.Nodes), MaxNodes)
	case !slices.Contains([]MemoryPolicy{InheritMemory, LocalMemory, PreferredMemory, InterleavedMemory}, r.Memory):
		return r, fmt.Errorf("%q is not a memory policy", r.Memory)
	case !slices.Contains([]CoreKind{AllCores, PerformanceCores, EfficiencyCores}, r.CoreKind):
		return r, fmt.Errorf("%q is not a kind of core", r.CoreKind)
	}
	if err := r.Select.check(); err != nil {
		return r, err
	}
	checked := map[*Topology]bool{}
	for _, node := range r.Nodes {
		if node.Topology == nil || node.Slots < 0 || node.MaxSlots < 0 {
			return r, fmt.Errorf("node %s has no topology, or negative slots", node.Name)
		}
		if !checked[node.Topology] && !node.Topology.valid() {
			return r, fmt.Errorf("the topology of %s has an id that is repeated or not from 0 to %d, "+
				"or cores that do not hold each hardware thread once", node.Name, cpuset.MaxID)
		}
		checked[node.Topology] = true
	}
	r.Apps = slices.Clone(r.Apps)
	checkedLists := lists.Memo[lists.ID[NodeSlots], error]{}
	check := func(list []NodeSlots) error {
		return checkedLists.Get(lists.IDOf(list), func() error { return checkNodes(list, len(r.Nodes)) })
	}
	for i := range r.Apps {
		app := &r.Apps[i]
		alternatives := cmp.Or(app.Alternatives, &Alternatives{})
		if err := cmp.Or(check(app.Nodes), check(alternatives.Nodes), app.fillDefaults()); err != nil {
			return r, err
		}
		first, this := &r.Apps[0].Policy, &app.Policy
		if first.balanced() != this.balanced() || this.balanced() && this.Unit != first.Unit {
			return r, errors.New("a balanced layout divides whole nodes, " +
				"so all of a job's programs must use it, with one kind of CPU")
		}
	}
	return r, checkCounts(r.Reserve.Cores, r.Reserve.HWThreads)
}

func checkNodes(list []NodeSlots, nodes int) error {
	named := make(map[NodeID]bool, len(list))
	for _, node := range list {
		if node.Node < 0 || int(node.Node) >= nodes || named[node.Node] || node.Slots < 0 {
			return fmt.Errorf("a program's node %d is repeated, has negative slots, or is not one of the %d nodes",
				node.Node, nodes)
		}
		named[node.Node] = true
	}
	return nil
}

func (a *App) fillDefaults() error {
	if len(a.Sequence) > 0 && a.Ranks > len(a.Sequence) {
		return fmt.Errorf("cannot place %d ranks: a node is listed for only %d", a.Ranks, len(a.Sequence))
	}
	if err := errors.Join(checkCounts(a.Ranks), a.Select.check()); err != nil {
		return err
	}
	return a.Policy.fillDefaults()
}
