package autotune

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"

	"gorun/internal/autotune/search"
	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/internal/render/picture"
	"gorun/placement"
)

// The colours of the bars, which a page picks by rank.
const (
	blue placement.RankID = iota
	orange
	green
)

// Draw returns the table, its bars and the verdict; or only the candidates, if none was to run.
func (r *Report) Draw() *picture.Page {
	page := &picture.Page{Title: "Layouts of ranks and threads"}
	if r.job.DoNotLaunch {
		page.Heading(phrase.Count(len(r.rows), "layout") + " to try, as RANKSxTHREADS")
		for _, row := range r.rows {
			page.Text(row.String())
			page.Text("    " + cmp.Or(shellquote.Join(row.Flags...), "no further flags"))
			if row.Lending != nil {
				page.Text("    perhaps also " + shellquote.Join(row.Lending.Flags...))
			}
		}
		return page
	}
	page.Heading(fmt.Sprintf("%s in %s", phrase.Count(len(r.rows), "layout"), phrase.Count(len(r.runs), "run")))
	r.drawBars(page)
	for _, row := range r.rows {
		if row.failure != "" {
			page.Text(fmt.Sprintf("%s: %s", row, row.failure))
			page.Note("See " + row.log)
		}
	}
	if untried := r.withStatus(search.Untried); len(untried) > 0 {
		page.Text("Not measured: " + names(untried) + ".")
	}
	page.Gap()
	for _, sentence := range r.verdict() {
		page.Text(sentence)
	}
	page.Note("Each run's output is in " + r.dir)
	return page
}

func (r *Report) drawBars(page *picture.Page) {
	rows := r.withStatus(search.Contending, search.Dropped, search.TooSlow)
	rows = lists.Filter(rows, func(row *row) bool { return len(row.Figures) > 0 })
	if len(rows) == 0 {
		return
	}
	slices.SortStableFunc(rows, func(a, b *row) int { return cmp.Compare(r.cost(a), r.cost(b)) })
	longest := max(math.Abs(rows[0].Mean), math.Abs(rows[len(rows)-1].Mean), math.SmallestNonzeroFloat64)
	unit, better := "SECONDS", "Lower"
	if r.search.Metric {
		unit = "METRIC"
	}
	if r.search.Maximize {
		better = "Higher"
	}
	page.Bars([]string{"RANKSxTHREADS", "RUNS", unit, "+/-", ""}, lists.Map(rows, func(row *row) picture.Bar {
		colour, mark, spread := orange, "", "?"
		if row == r.best {
			colour, mark = green, "*"
		} else if row.Status == search.Contending {
			colour, mark = blue, "="
		}
		if row.Counted > 1 {
			spread = number(row.Deviation, 2)
		}
		return picture.Bar{Rank: colour, Filled: math.Abs(row.Mean) / longest, Cells: []string{
			row.String(), strconv.Itoa(len(row.Figures)), number(row.Mean, 4), spread, mark,
		}}
	}))
	page.Note(better + " is better. +/- is the standard deviation.")
	page.Note("* is recommended; = may be as good.")
}

// verdict puts into words what the runs show, and claims no more than that.
func (r *Report) verdict() (sentences []string) {
	if r.ending != "" {
		sentences = append(sentences, "The runs ended early: "+r.ending+".")
	}
	if r.crowded > 0 {
		sentences = append(sentences,
			"Another job held the CPUs or GPUs in "+phrase.Count(r.crowded, "run")+", so the figures may mislead.")
	}
	rivals := lists.Filter(r.withStatus(search.Contending), func(row *row) bool { return row != r.best })
	switch {
	case r.best == nil:
		return append(sentences, "No layout gave a figure.")
	case len(r.rows) == 1:
		return append(sentences, fmt.Sprintf("The nodes and flags leave only one layout: %s.", r.best))
	case r.decided:
		sentences = append(sentences, fmt.Sprintf("The best is %s.", r.best))
	case len(rivals) > 0:
		sentences = append(sentences, fmt.Sprintf("The runs cannot tell %s apart. Take the simplest: %s.",
			phrase.Count(len(rivals)+1, "layout"), r.best))
	default:
		sentences = append(sentences, fmt.Sprintf("The runs are too few to decide. The best so far is %s.", r.best))
	}
	sentences = append(sentences, r.againstDefault())
	hasLent := func(row *row) bool { return row.Lends && len(row.Figures) > 0 }
	if len(r.search.Bases) > 0 && slices.ContainsFunc(r.rows, hasLent) && !r.best.Lends {
		sentences = append(sentences, "No layout with --lend was clearly better.")
	}
	return sentences
}

func (r *Report) againstDefault() string {
	i := slices.IndexFunc(r.rows, func(row *row) bool { return row.Default })
	switch {
	case i >= 0 && r.rows[i] == r.best:
		return "That is gorun's default."
	case i < 0 || len(r.rows[i].Figures) == 0 || r.rows[i].Status == search.Broken:
		return "gorun's default gave no figure to compare it with."
	}
	best, byDefault := r.best.Mean, r.rows[i].Mean
	comparison := fmt.Sprintf("It gives %s, and gorun's default %s", r.figure(best), r.figure(byDefault))
	if best <= 0 || byDefault <= 0 {
		return comparison + "."
	}
	return fmt.Sprintf("%s: %+.1f%%.", comparison, 100*(best/byDefault-1))
}

func (r *Report) cost(row *row) float64 {
	if r.search.Maximize {
		return -row.Mean
	}
	return row.Mean
}

func (r *Report) withStatus(wanted ...search.Status) []*row {
	return lists.Filter(r.rows, func(row *row) bool { return slices.Contains(wanted, row.Status) })
}

func names(rows []*row) string {
	return phrase.List(lists.Map(rows, func(row *row) string { return fmt.Sprintf("%dx%d", row.Ranks, row.Threads) }))
}

func (e *Experiment) figure(value float64) string {
	if e.search.Metric {
		return number(value, 4)
	}
	return number(value, 4) + " s"
}

// number rounds to the given count of digits, but writes 12345 and not 1.234e+04.
func number(value float64, digits int) string {
	text := strconv.FormatFloat(value, 'g', digits, 64)
	if strings.Contains(text, "e+") && math.Abs(value) < 1e7 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return text
}
