package inspect

import (
	"cmp"
	"strconv"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/observe/sample"
	"gorun/internal/observe/verify"
	"gorun/internal/render/picture"
	"gorun/placement/cpuset"
)

// Draw lays out the machine as a plan would be, above a table of ranks and the findings.
func (r *Result) Draw() *picture.Page {
	page := &picture.Page{}
	node := picture.Node{Topology: r.Topology, Ranks: lists.Map(r.Report, r.drawn)}
	page.Heading(node.Title(r.Host))
	page.Gap()
	page.Node(node)
	page.Gap()
	var rows []picture.Row
	for i, rank := range r.Report {
		rows = append(rows, row(rank, r.programs[i].Process))
	}
	page.Table([]string{"PID", "PROGRAM", "MASK", "THREADS", "BUSY ON", "VERDICT"}, rows)
	for _, finding := range r.Report.Lines() {
		page.Gap()
		for line := range strings.SplitSeq(finding, "\n") {
			page.Text(line)
		}
	}
	return page
}

// drawn lets a rank own the CPUs that its threads are bound to. A thread that may run anywhere adds none.
func (r *Result) drawn(rank verify.RankReport) picture.RankCPUs {
	drawn := picture.RankCPUs{ID: rank.Rank, Mask: rank.CPUs}
	for _, thread := range rank.Threads {
		drawn.Mask = drawn.Mask.Union(thread.CPUs)
		if thread.CPUs != r.Topology.All() && (thread.Busy || len(rank.Busy()) == 0) {
			drawn.Owned = drawn.Owned.Union(thread.CPUs)
		}
	}
	return drawn
}

// row lists the masks of the busy threads as in "{0}x2 {1}".
func row(rank verify.RankReport, process sample.Process) picture.Row {
	var masks []string
	for _, group := range busyByMask(rank) {
		masks = append(masks, "{"+group[0].CPUs.String()+"}")
		if len(group) > 1 {
			masks[len(masks)-1] += "x" + strconv.Itoa(len(group))
		}
	}
	threads, busy := strconv.Itoa(len(rank.Threads)), cmp.Or(strings.Join(masks, " "), "-")
	pid := strconv.Itoa(process.PID)
	cells := []string{pid, process.Program(), rank.CPUs.String(), threads, busy, string(rank.Verdict)}
	return picture.Row{Rank: rank.Rank, Cells: cells}
}

func busyByMask(rank verify.RankReport) [][]verify.ThreadReport {
	return lists.GroupBy(rank.Busy(), func(t verify.ThreadReport) cpuset.CPUs { return t.CPUs })
}
