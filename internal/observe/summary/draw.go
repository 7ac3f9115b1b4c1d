package summary

import (
	"fmt"
	"io"
	"slices"

	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/internal/render/picture"
)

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
		drawTable(page, ranks)
	}
	for _, note := range report.notes() {
		page.Note(note)
	}
	for _, f := range report.findings {
		page.Text(fmt.Sprintf("%s: %s.", f.kind, f.message))
		page.Text("  " + f.remedy)
	}
	doubt := report.doubt(ranks)
	switch {
	case len(report.findings) > 0:
	case report.wall < startUp+shortest:
		page.Text("No findings, but the job was too short to judge its use of the CPUs.")
	case doubt == "":
		page.Text("No findings.")
	default:
		doubt = "No waste was found, but " + doubt
	}
	if doubt != "" {
		page.Text(doubt)
	}
	return page
}

// doubt says why an imbalance may have gone unseen: ranks that spin in MPI all use the same CPU time.
func (report *Report) doubt(measured []*rankSummary) string {
	untimed := lists.Filter(measured, func(r *rankSummary) bool { return !r.timed() })
	polling := lists.Filter(measured, func(r *rankSummary) bool { return r.betweenPolls() >= muchMPI })
	suspended := lists.Filter(measured, (*rankSummary).WasSuspended)
	switch {
	case len(suspended) > 0:
		return fmt.Sprintf("gorun cannot judge the balance: the figures of %s include about %s s of suspension.",
			names(suspended), spread(suspended, func(r *rankSummary) float64 { return r.Suspended.Seconds() }, "%.1f"))
	case len(measured) < 2 || report.found(imbalance):
	case len(untimed) > 0:
		return fmt.Sprintf("gorun cannot judge the balance: it could not time the waits of %s, as in a static "+
			"program, in a container that hides gorun's files, with --no-preload, or beside threads that are not "+
			"OpenMP's.", names(untimed))
	case len(polling) > 0:
		return fmt.Sprintf("gorun cannot judge the balance: %s spent %s%% of the time between polls of MPI that "+
			"found nothing. That counts as work, but may be a slow loop that waits.",
			names(polling), percents(polling, (*rankSummary).betweenPolls))
	}
	return ""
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
	if slices.ContainsFunc(report.ranks, (*rankSummary).lends) {
		notes = append(notes, "Under --lend, threads share cores: PREEMPTED is high, and BUSY may pass 100%.")
	}
	const muchWaiting = 0.25
	disturbed := lists.Filter(report.ranks, func(r *rankSummary) bool {
		return !r.lends() && r.Waited() >= startUp && r.waiting() >= muchWaiting
	})
	if len(disturbed) > 0 && !report.found(preempted) {
		notes = append(notes, fmt.Sprintf("Other processes, or a CPU quota, seem to have slowed %s.", names(disturbed)))
	}
	return notes
}
