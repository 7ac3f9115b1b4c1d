package summary

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/internal/render/picture"
	"gorun/placement"
)

// mostRows leaves room on one screen for the findings.
const mostRows = 10

// The parts of a divided bar have the colours of these ranks: green, orange and violet.
const workColour, mpiColour, openMPColour placement.RankID = 2, 1, 4

const busyLegend = "# is busy and . is idle. MPI's busy waiting counts as busy."

// drawTable draws the measured ranks, and the legend.
func drawTable(page *picture.Page, ranks []*rankSummary) {
	rows := fold(ranks)
	if !slices.ContainsFunc(ranks, (*rankSummary).timed) {
		page.Bars([]string{"RANKS", "COUNT", "CPUS", "BUSY", "PREEMPTED", "PEAK MEMORY"}, lists.Map(rows, busyBar))
		page.Note(busyLegend)
		return
	}
	page.Bars([]string{"RANKS", "CPUS", "BUSY", "PREEMPTED", "PEAK MEMORY", "WORK", "MPI", "OPENMP"},
		lists.Map(rows, dividedBar))
	legend := "# is work, = is MPI and ~ is OpenMP's waiting"
	if slices.ContainsFunc(rows, func(row []*rankSummary) bool { return idleWork(row) > 0 }) {
		legend += "; . is work that left CPUs idle"
	}
	page.Note(legend + ".")
	if lists.AllSame(ranks, (*rankSummary).timed) {
		page.Note("In the column BUSY, MPI's busy waiting counts as busy.")
	} else {
		page.Note("In a row with ?, " + busyLegend)
	}
}

func busyBar(row []*rankSummary) picture.Bar {
	var peak int64
	for _, r := range row {
		peak = max(peak, r.PeakMemory)
	}
	return picture.Bar{Rank: row[0].ID, Filled: mean(row, (*rankSummary).busy), Cells: []string{
		abridge(ranges(row)), strconv.Itoa(len(row)),
		spread(row, func(r *rankSummary) float64 { return r.capacity }, "%.3g"),
		percents(row, (*rankSummary).busy) + "%", percents(row, (*rankSummary).waiting) + "%", phrase.Bytes(peak),
	}}
}

// dividedBar has no room for the count, so it gives that only where the list of ranks is cut short.
func dividedBar(row []*rankSummary) picture.Bar {
	const widest = 15
	bar, label := busyBar(row), ranges(row)
	if count := fmt.Sprintf(" (%d)", len(row)); len(label) > widest {
		label = abridgeTo(widest-len(count), label) + count
	}
	bar.Cells = slices.Replace(bar.Cells, 0, 2, label)
	if !row[0].timed() {
		bar.Cells = append(bar.Cells, "?", "?", "?")
		return bar
	}
	work, mpi, openMP := mean(row, (*rankSummary).work), mean(row, (*rankSummary).mpi), mean(row, (*rankSummary).openMP)
	for _, share := range []float64{work, mpi, openMP} {
		bar.Cells = append(bar.Cells, fmt.Sprintf("%.0f%%", 100*share))
	}
	bar.Rank, bar.Filled = workColour, work-idleWork(row)
	bar.Then = []picture.Segment{
		{Symbol: "=", Rank: mpiColour, Length: mpi}, {Symbol: "~", Rank: openMPColour, Length: openMP},
	}
	return bar
}

// idleWork is the part of a row's time that counts as work but did not want the CPUs: sleep, I/O, or too few threads.
// Without it, a rank that only sleeps would have a full bar.
func idleWork(row []*rankSummary) float64 {
	const noise = 0.1
	idle := mean(row, func(r *rankSummary) float64 {
		return r.work() - r.share(r.cpuOutsideMPI()+r.Waited())/r.capacity
	})
	if idle < noise {
		return 0
	}
	return idle
}

func mean(ranks []*rankSummary, figure func(*rankSummary) float64) (sum float64) {
	for _, r := range ranks {
		sum += figure(r)
	}
	return sum / float64(len(ranks))
}

// fold puts ranks that are alike into one row, whatever their numbers, so that one that differs stands out.
func fold(ranks []*rankSummary) [][]*rankSummary {
	// Memory is compared on a scale on which a doubling adds a fifth. Sizes below 64 MiB all count as alike.
	memory := func(r *rankSummary) float64 { return math.Log2(max(float64(r.PeakMemory), 64<<20)) / 5 }
	figures := []func(*rankSummary) float64{(*rankSummary).mpi, (*rankSummary).openMP, (*rankSummary).busy, memory}
	for tolerance := 0.1; ; tolerance *= 1.5 {
		rows := lists.GroupBy(ranks, (*rankSummary).timed)
		for _, figure := range figures {
			rows = slices.Concat(lists.Map(rows, func(row []*rankSummary) [][]*rankSummary {
				return split(row, figure, tolerance)
			})...)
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
