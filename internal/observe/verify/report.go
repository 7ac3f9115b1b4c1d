package verify

import (
	"encoding/json"
	"io"
	"strconv"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// A Verdict sums up a rank or a job.
type Verdict string

// The verdicts.
const (
	OK          Verdict = "ok"
	Warned      Verdict = "warning"
	NotObserved Verdict = "not observed"
	Misplaced   Verdict = "misplaced"
)

// A RankReport is all that was found out about a rank. It is plain data.
type RankReport struct {
	Rank    placement.RankID `json:"rank"`
	Host    string           `json:"host"`
	Program string           `json:"program"`
	CPUs    cpuset.CPUs      `json:"cpus"`
	Verdict Verdict          `json:"verdict"`
	Samples int              `json:"samples"`
	// Borrowed are the other ranks' CPUs that threads were seen on under --lend.
	Borrowed cpuset.CPUs `json:"borrowed,omitzero"`
	// Threads are the threads that were stable on a mask in the sample that had the most busy threads.
	Threads []ThreadReport `json:"threads"`
	// Findings are left out here in JSON, which has one list of them for the whole job.
	Findings []Finding `json:"-"`
}

// A ThreadReport is a thread that is stable on a mask.
type ThreadReport struct {
	PID     int         `json:"pid"`
	TID     int         `json:"tid"`
	Program string      `json:"program"`
	CPUs    cpuset.CPUs `json:"cpus"`
	Busy    bool        `json:"busy"`
}

// Add adds a finding, and updates the verdict.
func (r *RankReport) Add(finding Finding) {
	r.Findings = append(r.Findings, finding)
	if finding.Severity == Error {
		r.Verdict = Misplaced
	} else if r.Verdict == OK {
		r.Verdict = Warned
	}
}

// Busy returns the busy threads.
func (r RankReport) Busy() []ThreadReport { return busyOf(r.Threads) }

func busyOf(threads []ThreadReport) []ThreadReport {
	return lists.Filter(threads, func(t ThreadReport) bool { return t.Busy })
}

// A Report has every rank of a job, in order.
type Report []RankReport

// Verdict returns the worst of the ranks' verdicts.
func (r Report) Verdict() Verdict {
	for _, verdict := range []Verdict{Misplaced, NotObserved, Warned} {
		if len(r.ranksThatAre(verdict)) > 0 {
			return verdict
		}
	}
	return OK
}

func (r Report) ranksThatAre(verdict Verdict) []string {
	return r.ranksThat(func(rank RankReport) bool { return rank.Verdict == verdict })
}

func (r Report) ranksThat(match func(RankReport) bool) []string {
	return lists.Map(lists.Filter(r, match), func(rank RankReport) string { return strconv.Itoa(int(rank.Rank)) })
}

// findingsShown is how many findings of one kind are spelled out: ranks tend to have the same faults.
const findingsShown = 4

// Lines returns the findings for a person, and last the verdict.
func (r Report) Lines() (lines []string) {
	counts, hidden, threads := map[Kind]int{}, 0, 0
	for _, rank := range r {
		threads += len(rank.Threads)
		for _, finding := range rank.Findings {
			counts[finding.Kind]++
			if counts[finding.Kind] > findingsShown {
				hidden++
			} else {
				lines = append(lines, finding.String())
			}
		}
	}
	if hidden > 0 {
		lines = append(lines, phrase.Count(hidden, "more finding")+" of the same kinds; the JSON report has them all")
	}
	verdict := r.summary()
	if r.Verdict() == OK {
		verdict = "ok: " + phrase.Count(threads, "thread") + " of " + phrase.Count(len(r), "rank") + " in place"
	}
	if ranks := r.ranksThat(func(rank RankReport) bool { return !rank.Borrowed.Empty() }); len(ranks) > 0 {
		verdict += "; " + nameRanks(ranks) + " borrowed cores"
	}
	return append(lines, verdict)
}

func nameRanks(ranks []string) string {
	return phrase.Plural(len(ranks), "rank") + " " + phrase.List(ranks)
}

func (r Report) summary() string {
	var parts []string
	add := func(verdict Verdict, words string) {
		if ranks := r.ranksThatAre(verdict); len(ranks) > 0 {
			parts = append(parts, nameRanks(ranks)+" "+words)
		}
	}
	add(Misplaced, "misplaced")
	add(NotObserved, "not observed (too brief to judge)")
	add(Warned, "in place, with warnings")
	add(OK, "in place")
	return strings.Join(parts, "; ")
}

// WriteJSON writes the report for programs. A list is never null.
func (r Report) WriteJSON(w io.Writer) error { return r.WriteJSONWithStacks(w, nil) }

// WriteJSONWithStacks is WriteJSON with the further field "stacks", which is left out if stacks is nil.
func (r Report) WriteJSONWithStacks(w io.Writer, stacks json.RawMessage) error {
	document := struct {
		Version  int             `json:"version"`
		Verdict  Verdict         `json:"verdict"`
		Findings []Finding       `json:"findings"`
		Ranks    []RankReport    `json:"ranks"`
		Stacks   json.RawMessage `json:"stacks,omitempty"`
	}{1, r.Verdict(), []Finding{}, []RankReport{}, stacks}
	for _, rank := range r {
		rank.Threads = append([]ThreadReport{}, rank.Threads...)
		document.Ranks, document.Findings = append(document.Ranks, rank), append(document.Findings, rank.Findings...)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}
