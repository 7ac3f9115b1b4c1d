package render

import (
	"fmt"
	"strings"

	"gorun/internal/cpuindex"
	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// Binding describes the mask that the kernel gave a rank, both as a list of ids and as a picture like mpirun's.
func Binding(plan *placement.Plan, id placement.RankID, mask cpuset.CPUs) string {
	rank := plan.Ranks[id]
	return BindingOn(plan.Nodes[rank.Node], rank, mask)
}

// BindingOn is Binding for a rank that is in no plan of the whole job.
func BindingOn(node placement.PlannedNode, rank placement.Rank, mask cpuset.CPUs) string {
	state := "bound to"
	if rank.Binding != placement.Bound {
		state = "unbound within"
	}
	text := fmt.Sprintf("rank %d on %s %s %s %s",
		rank.ID, hostlist.RealName(node.Name), state, mask, brackets(node.Topology, mask))
	if !rank.GPUs.Empty() {
		text += " GPUs " + rank.GPUs.String()
	}
	if !rank.Borrowable.Empty() {
		text += " may borrow " + rank.Borrowable.String()
	}
	return text
}

// brackets draws a mask as in "[BB/..][../..]", with brackets round each package, a slash between cores, and a
// character for each hardware thread.
func brackets(topology *placement.Topology, mask cpuset.CPUs) string {
	packages, all := topology.Packages, topology.All()
	if cpuset.Join(packages...) != all {
		packages = []cpuset.CPUs{all}
	}
	letters := func(core cpuset.CPUs) string {
		var text []byte
		for cpu := range core.All() {
			if mask.Has(cpu) {
				text = append(text, 'B')
			} else {
				text = append(text, '.')
			}
		}
		return string(text)
	}
	cores := topology.Objects(placement.Core, all)
	coresIn := func(cpuset.CPUs) []cpuset.CPUs { return cores }
	if len(packages) > 1 {
		coresIn = cpuindex.New(cores).Split
	}
	return strings.Join(lists.Map(packages, func(pkg cpuset.CPUs) string {
		return "[" + strings.Join(lists.Map(coresIn(pkg), letters), "/") + "]"
	}), "")
}
