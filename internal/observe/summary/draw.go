package summary

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/internal/render/picture"
)

// mostRows leaves room on one screen for the findings.
const mostRows = 10

// WriteText writes the table and the findings, for a terminal of 256 colours or in plain ASCII.
func (report *Report) WriteText(w io.Writer, coloured bool) error {
	if coloured {
		return report.draw().WriteColoured(w)
	}
	return report.draw().WritePlain(w)
}

func (report *Report) draw() *picture.Page {
	page := &picture.Page{}
	ranks := lists.Filter(report.ranks, (*rankSummary).measured)
	page.Heading(fmt.Sprintf("gorun: summary: %s on %s, %.1f s",
		phrase.Count(len(report.ranks), "rank"), phrase.Count(len(report.nodes), "node"), report.wall.Seconds()))
	if len(ranks) > 0 {
		page.Bars([]string{"RANKS", "COUNT", "CPUS", "BUSY", "PREEMPTED", "PEAK MEMORY"}, lists.Map(fold(ranks), bar))
		page.Note("# is busy and . is idle. MPI's busy waiting counts as busy.")
	}
	for _, note := range report.notes() {
		page.Note(note)
	}
	for _, f := range report.findings {
		page.Text(fmt.Sprintf("%s: %s.", f.kind, f.message))
		page.Text("  " + f.remedy)
	}
	if len(report.findings) == 0 && report.wall < startUp+shortest {
		page.Text("No findings, but the job was too short to judge its use of the CPUs.")
	} else if len(report.findings) == 0 {
		page.Text("No findings.")
	}
	return page
}

// notes say which figures the table lacks, and which delays were not the job's own doing.
func (report *Report) notes() (notes []string) {
	if unknown := lists.Filter(report.ranks, func(r *rankSummary) bool { return !r.measured() }); len(unknown) > 0 {
		notes = append(notes, fmt.Sprintf("Nothing was measured of %s.", names(unknown)))
	}
	lost := lists.Filter(report.ranks, func(r *rankSummary) bool { return r.measured() && r.status == nil })
	if len(lost) > 0 {
		notes = append(notes, fmt.Sprintf("The figures of %s end at the last report from a lost node.", names(lost)))
	}
	const muchWaiting = 0.25
	disturbed := lists.Filter(report.ranks, func(r *rankSummary) bool {
		return r.Waited() >= startUp && r.waiting() >= muchWaiting
	})
	ownDoing := slices.ContainsFunc(report.findings, func(f finding) bool { return f.kind == preempted })
	if len(disturbed) > 0 && !ownDoing {
		notes = append(notes, fmt.Sprintf("Other processes, or a CPU quota, seem to have slowed %s.", names(disturbed)))
	}
	return notes
}

func bar(ranks []*rankSummary) picture.Bar {
	var busy float64
	var peak int64
	for _, r := range ranks {
		busy += r.busy()
		peak = max(peak, r.PeakMemory)
	}
	return picture.Bar{Rank: ranks[0].ID, Filled: busy / float64(len(ranks)), Cells: []string{
		abridge(ranges(ranks)), strconv.Itoa(len(ranks)),
		spread(ranks, func(r *rankSummary) float64 { return r.capacity }, "%.3g"),
		percents(ranks, (*rankSummary).busy) + "%", percents(ranks, (*rankSummary).waiting) + "%", phrase.Bytes(peak),
	}}
}

// fold puts ranks that are alike into one row, whatever their numbers, so that one that differs stands out.
func fold(ranks []*rankSummary) [][]*rankSummary {
	// Memory is compared on a scale on which a doubling adds a tenth. Sizes below 64 MiB all count as alike.
	memory := func(r *rankSummary) float64 { return math.Log2(max(float64(r.PeakMemory), 64<<20)) / 10 }
	for tolerance := 0.1; ; tolerance *= 1.5 {
		var rows [][]*rankSummary
		for _, alike := range split(ranks, (*rankSummary).busy, tolerance) {
			rows = append(rows, split(alike, memory, tolerance/2)...)
		}
		if len(rows) > mostRows {
			continue
		}
		byID := func(a, b *rankSummary) int { return cmp.Compare(a.ID, b.ID) }
		for _, row := range rows {
			slices.SortFunc(row, byID)
		}
		slices.SortFunc(rows, func(a, b []*rankSummary) int { return byID(a[0], b[0]) })
		return rows
	}
}

// split divides ranks into groups within which a figure differs by at most the tolerance.
func split(ranks []*rankSummary, figure func(*rankSummary) float64, tolerance float64) (groups [][]*rankSummary) {
	byFigure := func(a, b *rankSummary) int { return cmp.Compare(figure(a), figure(b)) }
	for _, r := range slices.SortedFunc(slices.Values(ranks), byFigure) {
		if last := len(groups) - 1; last >= 0 && figure(r)-figure(groups[last][0]) <= tolerance {
			groups[last] = append(groups[last], r)
		} else {
			groups = append(groups, []*rankSummary{r})
		}
	}
	return groups
}
