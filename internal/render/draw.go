package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/internal/render/picture"
	"gorun/placement"
)

// longestFullTable is the most ranks for which the table also lists those of nodes that are not drawn.
const longestFullTable = 64

// Draw lays out a picture of each distinct node, above a table of ranks.
func Draw(layout *Layout) *picture.Page {
	page := &picture.Page{}
	var listed []*placement.Rank
	for _, g := range layout.groups() {
		g.draw(page)
		page.Gap()
		if len(layout.Plan.Ranks) > longestFullTable {
			g = g[:1]
		}
		for _, h := range g {
			listed = append(listed, h.ranks...)
		}
	}
	if len(layout.MPITuning) > 0 {
		page.Note("MPI tuning for absent hardware, which yields to your settings and the site's:")
		page.Note(strings.Join(layout.MPITuning, " "))
		page.Gap()
	}
	slices.SortFunc(listed, func(a, b *placement.Rank) int { return cmp.Compare(a.ID, b.ID) })
	page.Table(layout.table(listed))
	if omitted := len(layout.Plan.Ranks) - len(listed); omitted > 0 {
		page.Note(fmt.Sprintf("Not listed: %s on nodes like those drawn. --json lists every rank.",
			phrase.Count(omitted, "rank")))
	}
	return page
}

func (g nodeGroup) draw(page *picture.Page) {
	first := g[0]
	node := picture.Node{Topology: first.Topology, Excluded: first.Excluded}
	for _, rank := range first.ranks {
		node.Ranks = append(node.Ranks, picture.RankCPUs{
			ID: rank.ID, Mask: rank.Mask, Owned: rank.Owned, Borrowable: rank.Borrowable,
		})
	}
	page.Heading(node.Title(first.Name))
	if len(g) > 1 {
		page.Note(g.others())
	}
	if slow := first.Topology.Efficiency; !slow.Empty() {
		page.Note(fmt.Sprintf("The efficiency cores are CPUs %s.", slow))
	}
	if first.CPUQuota > 0 {
		page.Note(fmt.Sprintf("The cgroup's quota is %.4g CPUs.", first.CPUQuota))
	}
	if first.Granted > 0 && len(first.ranks) > 0 && first.ranks[0].Binding == placement.UnboundByShortage {
		page.Note("The job has " + phrase.Count(first.Granted, "slot") + " here, and no cores of its own.")
	}
	page.Gap()
	page.Node(node)
}

// others returns a sentence that names the nodes for which the group's first node stands.
func (g nodeGroup) others() string {
	names := lists.Map(g[1:], func(h host) string { return h.Name })
	text := fmt.Sprintf("%d nodes are alike: the same on %s", len(g), phrase.List(names))
	if stride, regular := g.stride(); regular {
		text += fmt.Sprintf(", with rank numbers %d higher from node to node", stride)
	}
	return text + "."
}

// table returns the table of some ranks. It has columns for GPUs, memory and lenders only if the ranks have those.
func (l *Layout) table(ranks []*placement.Rank) (headers []string, rows []picture.Row) {
	hasGPUs := slices.ContainsFunc(ranks, func(r *placement.Rank) bool { return !r.GPUs.Empty() })
	hasMemory := ranks[0].Memory.Policy != placement.InheritMemory
	lenders := l.lenders(ranks)
	cells := func(host, mask, gpus, memory, lender, threads, places string) []string {
		list := []string{host, mask}
		if hasGPUs {
			list = append(list, gpus)
		}
		if hasMemory {
			list = append(list, memory)
		}
		if len(lenders) > 0 {
			list = append(list, lender)
		}
		return append(list, threads, places)
	}
	variables := l.variables()
	for _, rank := range ranks {
		mask, env := rank.Mask.String(), variables(*rank)
		if rank.Binding != placement.Bound {
			mask += " (unbound)"
		}
		rows = append(rows, picture.Row{Rank: rank.ID, Cells: cells(
			l.Plan.Nodes[rank.Node].Name, mask,
			cmp.Or(rank.GPUs.String(), "-"), fmt.Sprint(rank.Memory.Policy, " ", rank.Memory.Nodes),
			cmp.Or(lenders[rank.ID], "-"), cmp.Or(env["OMP_NUM_THREADS"], "-"), cmp.Or(env["OMP_PLACES"], "-"),
		)})
	}
	return cells("HOST", "MASK", "GPUS", "MEMORY", "LENDERS", "THREADS", "PLACES"), rows
}
