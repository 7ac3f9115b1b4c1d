package search

import (
	"math"
	"slices"
	"time"
)

// A round takes at most 1/roundsAhead of the runs that are left, but has room for the leader, the runner-up and
// the simplest candidate.
const roundsAhead, leastField = 6, 3

// A candidate holds what the runs so far say of one layout.
type candidate struct {
	figures        []float64
	runs, stops    int
	spent, longest time.Duration
	// out is TooSlow or Broken once the candidate is out of play.
	out Status
	estimate
}

func (c *candidate) inPlay() bool { return c.out == Untried }

// history is the state of a search after some runs.
type history struct {
	Search
	candidates []candidate
	runs       int
	spent      time.Duration
	// logarithmic says that scores are logarithms of figures.
	logarithmic bool
	// warmedBy is the candidate whose first figure warmed the caches, or -1.
	warmedBy int
	// round counts from 1. It has a field of candidates, of which some are waiting and others have given samples.
	round          int
	field, waiting []int
	samples        []sample
}

func (s Search) replay(runs []Run) *history {
	h := &history{Search: s, candidates: make([]candidate, len(s.Complexity)), warmedBy: -1}
	has := func(test func(float64) bool) bool {
		return slices.ContainsFunc(runs, func(r Run) bool { return r.Outcome == Measured && test(r.Figure) })
	}
	h.logarithmic = !has(func(x float64) bool { return x <= 0 }) || !has(func(x float64) bool { return x >= 0 })
	h.openRound()
	for _, run := range runs {
		if slices.ContainsFunc(h.samples, func(s sample) bool { return s.id == run.Candidate }) {
			h.closeRound() // the runs are not those that Next asked for
			h.openRound()
		}
		h.record(run)
		if len(h.waiting) == 0 {
			h.closeRound()
			h.openRound()
		}
	}
	return h
}

func (h *history) record(run Run) {
	c := &h.candidates[run.Candidate]
	h.runs++
	h.spent += run.Elapsed
	c.runs++
	c.spent += run.Elapsed
	switch run.Outcome {
	case Measured:
		if run.Candidate == h.warmedBy && len(c.figures) == 1 {
			c.longest = 0 // the longest time so far was that of the cold run
		}
		c.figures, c.longest = append(c.figures, run.Figure), max(c.longest, run.Elapsed)
		if h.warmedBy < 0 {
			h.warmedBy = run.Candidate
			if c.runs < h.runsOfOne() {
				return
			}
		}
		h.samples = append(h.samples, sample{run.Candidate, h.score(run.Figure)})
	case Stopped:
		// A candidate that has kept up before gets another chance and more time: the machine may have been busy.
		c.stops++
		if c.figures == nil || c.stops > 1 {
			c.out = TooSlow
		} else {
			c.longest = max(c.longest, run.Elapsed)
		}
	case Failed:
		c.out = Broken
		h.readmitSlow(c)
	}
	h.waiting = slices.DeleteFunc(h.waiting, func(id int) bool { return id == run.Candidate })
}

// readmitSlow gives another run to the candidates that were stopped at a limit which a now failed candidate had set.
func (h *history) readmitSlow(failed *candidate) {
	faster := func(c candidate) bool { return c.inPlay() && c.figures != nil && c.longest <= failed.longest }
	if failed.figures == nil || slices.ContainsFunc(h.candidates, faster) {
		return
	}
	for id := range h.candidates {
		if c := &h.candidates[id]; c.out == TooSlow {
			c.out = Untried
		}
	}
}

// score returns a figure on the scale of the comparisons, on which lower is better.
func (h *history) score(figure float64) float64 {
	if h.logarithmic {
		figure = math.Copysign(1, figure) * math.Log(math.Abs(figure))
	}
	if h.Maximize {
		return -figure
	}
	return figure
}

func (h *history) runsLeft() int {
	if h.Budget > 0 {
		return math.MaxInt
	}
	return max(int(runsEach*float64(len(h.candidates))), leastTotal) - h.runs
}

// openRound chooses the next round's field, which is empty if the search is over.
func (h *history) openRound() {
	h.round++
	h.field = h.chooseField()
	if slices.ContainsFunc(h.field, func(id int) bool { return h.candidates[id].runs >= h.runsOfOne() }) {
		h.field = nil
	}
	slices.SortFunc(h.field, h.simpler)
	if h.round%2 == 0 {
		slices.Reverse(h.field)
	}
	h.waiting = slices.Clone(h.field)
}

func (h *history) chooseField() (field []int) {
	contenders, decided := h.compare()
	ranked := h.ranked()
	if decided && h.candidates[ranked[0]].rounds > 1 { // a lone candidate needs two figures for a spread
		return nil
	}
	for id, c := range h.candidates {
		if c.inPlay() && c.rounds == 0 {
			field = append(field, id)
		}
	}
	if ranked == nil {
		return field
	}
	if h.runsLeft() < leastField && !h.promising(ranked) {
		return field
	}
	room := max(h.runsLeft()/roundsAhead, leastField)
	if h.round <= 2 {
		room = len(h.candidates) // one figure is too little to choose by
	}
	simplest := slices.MinFunc(contenders, h.simpler)
	for _, id := range slices.Concat(ranked[:min(2, len(ranked))], []int{simplest}, contenders) {
		if !slices.Contains(field, id) && (len(field) < room || id == ranked[0]) {
			field = append(field, id)
		}
	}
	return field
}
