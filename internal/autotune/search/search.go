// Package search decides which candidate to run next and which is best, as a pure function of the runs so far.
//
// # Rounds
//
// The first run that gives a figure only warms the caches. Then candidates take turns in rounds, and every other
// round goes backwards, so that a steady drift favours none. A figure is taken to be the sum of its candidate's
// score, an effect of its round, and noise. Figures that all have one sign count by their logarithms, since their
// noise grows with their size.
//
// # Comparisons
//
// After each round, every candidate is compared with the leader by a t test, and sits out while it is told apart.
// Nothing is final: it returns if the leader fails or falls back. The variance is pooled over the candidates
// from the leader down to the one tested, so steady losers cannot hide the noise of the front runners.
//
// A winner has to beat the runner-up at a level so strict that, over all the rounds, equals yield one in under 5 of
// 100 searches. The simplest candidate still in play is held to a stricter one, because it is to be recommended
// unless another is really better. Those further back need less evidence, since they must return if they become
// the runner-up. One that is about twice as bad as the leader sits out after a single run.
//
// # Variants
//
// A variant differs from its base in a way that often changes nothing, and ties are what costs runs. So after three
// rounds, a variant sits out unless it is [LeastGain] ahead of its base.
//
// # The end
//
// The search is over when there is a winner, or when the next run would overrun the budget. Without a budget it is
// over when a candidate has had [MaxRuns], or when its allowance is spent: just under five runs per candidate in all,
// but at least 40. As that runs low, rounds narrow to the front runners and the simplest candidate. The search goes
// past the allowance only while the leader is well ahead of its most often run rival, and so is about to win.
package search

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// MaxRuns is the most runs that a candidate gets without a budget.
const MaxRuns = 20

// LeastGain is the part of its base's figure by which a variant must be better.
const LeastGain = 0.02

const (
	// maxRunsInBudget bounds a candidate's runs under a budget, since every call reads all the runs.
	maxRunsInBudget = 500
	// Without a budget, the search is allowed runsEach runs per candidate in all, or leastTotal if that is more.
	runsEach, leastTotal = 4.8, 2 * MaxRuns
	// A run is stopped at slowFactor times the usual time, plus a slack for the start-up of short programs.
	slowFactor, slowSlack = 2, time.Second
	// A run's time says little of its metric, so under a metric a run is stopped only if it seems to hang.
	hangFactor, hangSlack = 10, 5 * time.Second
)

// A Search is what is known before the first run. Candidates are numbered from 0.
type Search struct {
	// Complexity has an entry per candidate. Of those that the runs cannot tell apart, the lowest is recommended.
	Complexity []int
	// Bases maps each variant to its base. Variants may be added, with the highest complexity, until the first round
	// has been followed by another run.
	Bases map[int]int
	// Metric says that the figures are the program's own, not its wall time in seconds.
	Metric bool
	// Maximize says that a higher figure is better.
	Maximize bool
	// Budget, if set, is how long the runs may take together, and lifts MaxRuns.
	Budget time.Duration
}

// An Outcome is how a run ended.
type Outcome uint8

// The outcomes. A run that was interrupted, or that the budget cut short, says nothing and is left out.
const (
	Measured Outcome = iota // it gave a figure
	Stopped                 // it reached its Step's Limit
	Failed                  // it failed, or gave no figure
)

// A Run is one execution of a candidate.
type Run struct {
	Candidate int
	Outcome   Outcome
	// Figure is finite, and counts only if the run was Measured.
	Figure  float64
	Elapsed time.Duration
}

// A Step is the run to make next.
type Step struct {
	Candidate int
	// Limit, if set, is when the run is so slow that it should be Stopped. It takes no account of the budget.
	Limit time.Duration
}

// A Status is where a candidate stands.
type Status uint8

// The statuses.
const (
	Untried    Status = iota
	Contending        // the best, or not told apart from it
	Dropped           // worse than another
	TooSlow           // stopped at its limit
	Broken            // failed
)

// A Standing is what the runs say of one candidate.
type Standing struct {
	Status Status
	// Figures are all that were measured, in order. Without any, the rest is zero.
	Figures []float64
	// Mean and Deviation, the standard deviation, leave out a cold first run. Deviation is 0 for one figure.
	Mean, Deviation float64
	// Counted is how many figures Mean and Deviation rest on.
	Counted int
}

// A Verdict is what the runs say of all candidates.
type Verdict struct {
	// Best is the candidate to recommend, or -1 if there is none.
	Best int
	// Decided says that Best was told apart from every other. If not, it is the simplest of those Contending.
	Decided bool
	// Standings has an entry per candidate.
	Standings []Standing
}

// Next returns the run to make after those given, or false if the search is over.
func (s Search) Next(runs []Run) (Step, bool) {
	h := s.replay(runs)
	if len(h.waiting) == 0 {
		return Step{}, false
	}
	next := h.waiting[0]
	if s.Budget > 0 && h.spent+h.usualTime(next) >= s.Budget {
		return Step{}, false
	}
	return Step{Candidate: next, Limit: h.limit(next)}, true
}

// Leaders returns the candidates that have a figure, best first, once every candidate has had its first turn.
func (s Search) Leaders(runs []Run) (ids []int, known bool) {
	h := s.replay(runs)
	return h.ranked(), h.round > 1
}

// OutOfTime reports whether only the budget keeps the search from another run.
func (s Search) OutOfTime(runs []Run) bool {
	_, more := s.Next(runs)
	return !more && len(s.replay(runs).waiting) > 0
}

// limit returns how long a run of a candidate may take, or 0 while there is nothing to go by.
func (h *history) limit(id int) time.Duration {
	var times []time.Duration
	for _, c := range h.candidates {
		if c.inPlay() && c.longest > 0 {
			times = append(times, c.longest)
		}
	}
	switch {
	case times == nil:
		return 0
	case h.Metric:
		return hangFactor*slices.Max(times) + hangSlack
	}
	return slowFactor*max(slices.Min(times), h.candidates[id].longest) + slowSlack
}

// usualTime returns the mean time of a candidate's runs or, if it has had none, of all runs.
func (h *history) usualTime(id int) time.Duration {
	if c := h.candidates[id]; c.runs > 0 {
		return c.spent / time.Duration(c.runs)
	}
	return h.spent / time.Duration(max(h.runs, 1))
}

// Remaining estimates how many runs are left and how long they will take. The time is 0 until a run has ended.
// It supposes that the front runners will not separate, so the search often ends sooner.
func (s Search) Remaining(runs []Run) (int, time.Duration) {
	if _, more := s.Next(runs); !more {
		return 0, 0
	}
	h := s.replay(runs)
	count, most := len(h.waiting), 0
	var ofRound time.Duration
	for _, id := range h.field {
		ofRound += h.usualTime(id)
		most = max(most, h.candidates[id].runs)
	}
	each := ofRound / time.Duration(len(h.field))
	if len(h.field) > 1 {
		count += max(s.runsOfOne()-most-1, 0) * len(h.field)
	}
	if s.Budget == 0 {
		count = min(count, max(h.runsLeft(), len(h.waiting)))
	} else if each > 0 {
		count = min(count, max(int((s.Budget-h.spent)/each), 1))
	}
	return count, time.Duration(count) * each
}

func (s Search) runsOfOne() int {
	if s.Budget > 0 {
		return maxRunsInBudget
	}
	return MaxRuns
}

// simpler orders candidates by their complexity, and then by their numbers.
func (s Search) simpler(a, b int) int {
	return cmp.Or(cmp.Compare(s.Complexity[a], s.Complexity[b]), cmp.Compare(a, b))
}

// Judge returns the verdict on the runs, whether or not the search is over.
func (s Search) Judge(runs []Run) Verdict {
	h := s.replay(runs)
	h.closeRound()
	contenders, decided := h.compare()
	v := Verdict{Best: -1, Decided: decided, Standings: make([]Standing, len(s.Complexity))}
	for id, c := range h.candidates {
		standing := &v.Standings[id]
		standing.Figures = c.figures
		counted := c.figures
		if id == h.warmedBy && len(counted) > 1 {
			counted = counted[1:]
		}
		standing.Counted = len(counted)
		standing.Mean, standing.Deviation = meanAndDeviation(counted)
		switch {
		case !c.inPlay():
			standing.Status = c.out
		case c.figures == nil:
			standing.Status = Untried
		case c.rounds == 0 || slices.Contains(contenders, id):
			standing.Status = Contending
			if v.Best < 0 || s.simpler(id, v.Best) < 0 {
				v.Best = id
			}
		default:
			standing.Status = Dropped
		}
	}
	return v
}

func meanAndDeviation(figures []float64) (mean, deviation float64) {
	for i, figure := range figures {
		mean += figure/float64(i+1) - mean/float64(i+1) // exact for equal figures, and no sum to overflow
	}
	if len(figures) < 2 {
		return mean, 0
	}
	for _, figure := range figures {
		deviation = math.Hypot(deviation, figure-mean)
	}
	return mean, deviation / math.Sqrt(float64(len(figures)-1))
}
