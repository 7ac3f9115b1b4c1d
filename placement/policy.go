package placement

import (
	"cmp"
	"fmt"
	"reflect"
)

// A Policy says how a program's ranks are placed. Its fields come in three groups, for three steps: which node each
// rank goes to, which CPUs and GPUs it gets there, and which number it has.
//
// The zero value shares the ranks among the nodes in proportion to their slots, gives each rank an equal share of its
// node's cores, and numbers the ranks node by node.
type Policy struct {
	// Sharing says how many of the ranks each node gets.
	Sharing Sharing
	// Turn is how many ranks a node gets at a time under [CycleNodes] and [AcrossNodes]. The default is 1.
	Turn int
	// PerNode, if set, is the most ranks that a node takes. A program with no rank count gets so many on each node.
	PerNode int
	// EveryNode gives each node at least one rank, as far as the ranks go, even if Sharing would leave it empty.
	EveryNode bool
	// Rules adjust how the ranks are counted and shared.
	Rules SharingRules

	// Layout chooses each rank's CPUs within its node. The default is [Balanced].
	Layout Layout
	// Unit is what counts as one CPU: [Core], which is the default, or [HWThread].
	Unit Level
	// BindTo, if set, widens a rank's mask from the CPUs that the layout gave it to the whole of the objects of this
	// level that they touch.
	BindTo Level
	// Bind says whether ranks are bound, and what happens when the CPUs run out.
	Bind BindMode
	// GPUs is how many devices each rank gets. Under [Balanced], the devices are chosen first and a rank's CPUs follow
	// them. Under the other layouts, a rank gets the devices that are nearest to its CPUs.
	GPUs int
	// GPUUse, if set, limits the devices that ranks use, or lets them share devices.
	GPUUse *GPUUse

	// Order says how the ranks are numbered.
	Order Order
	// OrderOver, if set, is the level whose objects Order goes by. The default is [RoundRobin.Over].
	OrderOver Level
}

// Sharing says how a program's ranks are divided among the nodes.
type Sharing uint8

const (
	// InProportion (the default) gives each node ranks in proportion to its slots.
	InProportion Sharing = iota
	// FillNodes fills the slots of each node before it uses the next.
	FillNodes
	// CycleNodes goes round the nodes, and gives each [Policy.Turn] ranks at a time.
	CycleNodes
	// CycleObjects goes round the nodes, and gives each as many ranks at a time as it has objects of the level
	// [RoundRobin.Over].
	CycleObjects
)

// A BindMode says whether ranks are bound, and what happens when a node's CPUs run out.
type BindMode uint8

const (
	// BindIfRoom (the default) binds a node's ranks unless they outnumber its CPUs.
	BindIfRoom BindMode = iota
	// BindAlways binds every rank, and makes it an error if no CPU is left for one.
	BindAlways
	// BindOverloading binds every rank, and gives the CPUs out again once all are taken.
	BindOverloading
	// BindNever leaves every rank unbound.
	BindNever
)

// An Order says how ranks are numbered once they are placed. It does not change which CPUs are used. The objects that
// it goes by are those of [Policy.OrderOver].
type Order uint8

const (
	// AsPlaced (the default) numbers node by node, and a node's ranks in the order in which the layout placed them.
	AsPlaced Order = iota
	// ByObject numbers node by node and object by object, so that consecutive ranks share an object.
	ByObject
	// AcrossNodes numbers [Policy.Turn] ranks of each node in turn.
	AcrossNodes
	// AcrossObjects numbers node by node, and within a node one rank of each object in turn.
	AcrossObjects
	// AcrossAllObjects numbers one rank of each object of each node in turn.
	AcrossAllObjects
)

// A Layout chooses the CPUs that ranks are given within one node. It is one of [Balanced], [RoundRobin], [SlurmLayout],
// [Consecutive], [Strided], [IntelLayout], [Masks] and [Pins]; other packages cannot implement it.
type Layout interface {
	// capacity says how many more ranks the host can take.
	capacity(h *host, p *Policy) (capacity, error)
	// assign gives CPUs to some ranks, which are no more than capacity said would fit.
	assign(h *host, p *Policy, ranks []*mappedRank) error
}

var _ = []Layout{Balanced{}, RoundRobin{}, SlurmLayout{}, Consecutive{}, Strided{}, IntelLayout{}, Masks{}, Pins{}}

func (p *Policy) fillDefaults() error {
	p.Unit, p.Turn = cmp.Or(p.Unit, Core), cmp.Or(p.Turn, 1)
	// A pointer to a layout also implements Layout, and can be nil, so the policy keeps the value that it points to.
	layout := reflect.Indirect(reflect.ValueOf(p.Layout))
	p.Layout = Balanced{}
	if layout.IsValid() {
		p.Layout = layout.Interface().(Layout)
	}
	if p.Unit != Core && p.Unit != HWThread {
		return fmt.Errorf("a CPU is a core or a hwthread, not a %s", p.Unit)
	}
	counts := []int{p.PerNode, p.Turn, p.GPUs}
	if u := p.GPUUse; u != nil {
		counts = append(counts, u.Total, u.PerNode, u.PerPackage, u.RanksPerGPU, u.Sharers)
	}
	switch l := p.Layout.(type) {
	case Balanced:
		counts = append(counts, l.Threads)
	case Consecutive:
		counts = append(counts, l.HWThreads)
	case Strided:
		counts = append(counts, l.Stride, l.Width)
	case IntelLayout:
		counts = append(counts, l.Cells, l.Threads)
	case Masks:
		counts = append(counts, l.Threads)
	case RoundRobin:
		counts = append(counts, l.PerObject, l.CPUsPerRank)
	case SlurmLayout:
		counts = append(counts, l.HWThreads, l.ThreadsPerCore, l.CoresPerPackage, l.RanksPerCore, l.RanksPerPackage)
	}
	return checkCounts(counts...)
}

func checkCounts(counts ...int) error {
	for _, count := range counts {
		if count < 0 || count > MaxRanks {
			return fmt.Errorf("the count %d is not from 0 to %d", count, MaxRanks)
		}
	}
	return nil
}
