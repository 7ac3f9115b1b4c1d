package autotune

import (
	"encoding/json"
	"io"

	"gorun/internal/autotune/search"
	"gorun/internal/sys/exitcode"
)

// A Report is the verdict on an experiment's runs so far.
type Report struct {
	*Experiment
	rows []*row
	// best is nil if no layout has a figure.
	best    *row
	decided bool
}

// A row is a candidate and where it stands.
type row struct {
	candidate
	search.Standing
}

// Report judges the runs so far.
func (e *Experiment) Report() *Report {
	verdict := e.search.Judge(e.runs)
	r := &Report{Experiment: e, decided: verdict.Decided}
	for i, c := range e.candidates {
		r.rows = append(r.rows, &row{c, verdict.Standings[i]})
	}
	if verdict.Best >= 0 {
		r.best = r.rows[verdict.Best]
	}
	return r
}

// Command returns the command that runs the best layout, as it would be typed, or "" if there is none.
func (r *Report) Command() string {
	if r.best == nil {
		return ""
	}
	return r.best.line.String()
}

// FailureStatus returns the exit status for a search without a best layout: that of the first run to fail.
func (r *Report) FailureStatus() int {
	if len(r.runs) == 0 {
		return exitcode.TimedOut
	}
	return max(r.candidates[r.runs[0].Candidate].status, exitcode.Failed)
}

type layoutJSON struct {
	Ranks   int      `json:"ranks"`
	Threads int      `json:"threads"`
	Flags   []string `json:"flags"`
	Lends   bool     `json:"lends"`
}

type trialJSON struct {
	layoutJSON
	Description string    `json:"description"`
	Default     bool      `json:"default"`
	Figures     []float64 `json:"figures"`
	Failure     *string   `json:"failure"`
	// Lending is listed only before any run, since those variants that are tried become layouts.
	Lending *layoutJSON `json:"lending,omitempty"`
}

func (c candidate) json() layoutJSON {
	return layoutJSON{c.Ranks, c.Threads, append([]string{}, c.Flags...), c.Lends}
}

// WriteJSON writes the report for a script.
func (r *Report) WriteJSON(w io.Writer) error {
	document := struct {
		Version int         `json:"version"`
		Decided bool        `json:"decided"`
		Best    *layoutJSON `json:"best"`
		Layouts []trialJSON `json:"layouts"`
		Output  string      `json:"output,omitempty"`
	}{Version: 1, Decided: r.decided, Output: r.dir}
	if r.best != nil {
		document.Best = new(r.best.json())
	}
	for _, row := range r.rows {
		trial := trialJSON{row.json(), row.Description, row.Default, append([]float64{}, row.Figures...), nil, nil}
		if row.failure != "" {
			trial.Failure = &row.failure
		}
		if r.job.DoNotLaunch && row.Lending != nil {
			trial.Lending = new(candidate{Candidate: *row.Lending}.json())
		}
		document.Layouts = append(document.Layouts, trial)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}
