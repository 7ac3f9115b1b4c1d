package search

import (
	"cmp"
	"math"
	"slices"
)

// The evidence that tells a candidate from the leader, in standard deviations of a normal distribution.
// The tests measure the rates of error that follow from these.
const (
	// strictEvidence is for the runner-up, and looseEvidence is what it falls towards further back.
	strictEvidence, looseEvidence = 2.9, 1.5
	// promisingEvidence is a lead that justifies runs past the allowance.
	promisingEvidence = 1.8
	// leastRounds is what a strict test needs, since rounded figures can agree a few times by chance.
	leastRounds = 4
	// variantRounds is how long a variant has to show a gain.
	variantRounds = 3
	// assumedNoise is the relative noise that is feared of a program while too few figures show its own.
	assumedNoise = 0.15
	// resolution is the relative difference in scores that rounding errors can make.
	resolution = 1e-12
)

// A sample is one figure of a round, as a score.
type sample struct {
	id    int
	score float64
}

// An estimate is a candidate's mean score, less the effects of its rounds.
type estimate struct {
	rounds int
	score  float64
	// squares sums the squared residuals, and freedom counts their degrees of freedom.
	squares, freedom float64
}

// weight is the inverse of the variance of a new sample's distance from the estimate.
func (e *estimate) weight() float64 { return float64(e.rounds) / float64(e.rounds+1) }

// closeRound adds the round's samples to the estimates, by recursive least squares. The round's effect is how far
// its samples lie from their candidates' estimates on average.
func (h *history) closeRound() {
	var effect, weights float64
	for _, s := range h.samples {
		e := &h.candidates[s.id].estimate
		effect += e.weight() * (s.score - e.score)
		weights += e.weight()
	}
	if weights > 0 {
		effect /= weights
	}
	for _, s := range h.samples {
		e := &h.candidates[s.id].estimate
		residual := s.score - effect - e.score
		if e.rounds > 0 {
			e.squares += e.weight() * residual * residual
			e.freedom += 1 - e.weight()/weights
		}
		e.rounds++
		e.score += residual / float64(e.rounds)
	}
	h.samples = h.samples[:0]
}

// ranked returns the candidates in play that have an estimate, best first.
func (h *history) ranked() (ids []int) {
	for id := range h.candidates {
		if c := &h.candidates[id]; c.inPlay() && c.rounds > 0 && !h.gainsNothing(id) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b int) int {
		return cmp.Or(cmp.Compare(h.candidates[a].score, h.candidates[b].score), h.simpler(a, b))
	})
	return ids
}

// gainsNothing reports whether a candidate is a variant that has had its chance, and is no better than its base.
func (h *history) gainsNothing(id int) bool {
	baseID, isVariant := h.Bases[id]
	variant, base := &h.candidates[id], &h.candidates[baseID]
	if !isVariant || variant.rounds < variantRounds || !base.inPlay() || base.rounds == 0 {
		return false
	}
	if h.logarithmic {
		return base.score-variant.score < LeastGain
	}
	return base.score-variant.score <= LeastGain*math.Abs(base.score)
}

// compare returns the leader and those that are not told apart from it, best first, and whether it has won.
func (h *history) compare() (contenders []int, decided bool) {
	ranked := h.ranked()
	if ranked == nil {
		return nil, false
	}
	leader := h.candidates[ranked[0]].estimate
	squares, freedom := leader.squares, leader.freedom
	gaps := make([]gap, len(h.candidates))
	contenders = []int{ranked[0]}
	for i, id := range ranked[1:] {
		e := h.candidates[id].estimate
		squares += e.squares
		freedom += e.freedom
		gaps[id] = h.measure(leader, e, squares, freedom)
		needed := looseEvidence + (strictEvidence-looseEvidence)/float64(i+1)
		if !gaps[id].obvious && !gaps[id].exceeds(needed) {
			contenders = append(contenders, id)
		}
	}
	// The leader is the luckiest of many, so it needs more evidence to displace the candidate to be recommended.
	simplest := slices.MinFunc(ranked, h.simpler)
	needed := math.Sqrt(strictEvidence*strictEvidence + math.Log(float64(max(len(ranked)-1, 1))))
	if !slices.Contains(contenders, simplest) && !gaps[simplest].obvious && !gaps[simplest].exceeds(h.later(needed)) {
		contenders = append(contenders, simplest)
	}
	untried := slices.ContainsFunc(h.candidates, func(c candidate) bool { return c.inPlay() && c.rounds == 0 })
	if len(ranked) == 1 || len(contenders) > 1 || untried {
		return contenders, len(contenders) == 1 && !untried
	}
	runnerUp := gaps[ranked[1]]
	decided = runnerUp.exceeds(h.later(strictEvidence)) && (runnerUp.obvious || runnerUp.rounds >= leastRounds)
	if !decided && !runnerUp.obvious {
		contenders = append(contenders, ranked[1])
	}
	return contenders, decided
}

// promising reports whether the leader is well ahead of the rival that has been run most often.
func (h *history) promising(ranked []int) bool {
	if len(ranked) < 2 {
		return false
	}
	byRounds := func(a, b int) int { return cmp.Compare(h.candidates[a].rounds, h.candidates[b].rounds) }
	leader, rival := h.candidates[ranked[0]].estimate, h.candidates[slices.MaxFunc(ranked[1:], byRounds)].estimate
	behind := h.measure(leader, rival, leader.squares+rival.squares, leader.freedom+rival.freedom)
	return behind.exceeds(promisingEvidence)
}

// later raises the evidence needed in the rounds past MaxRuns, so that a long budget adds little chance of error.
func (h *history) later(evidence float64) float64 {
	return math.Sqrt(evidence*evidence + 3*math.Log(max(float64(h.round)/MaxRuns, 1)))
}

// A gap is how far a candidate is behind the leader.
type gap struct {
	// evidence is the t statistic, as the normal deviate of the same probability.
	evidence float64
	// rounds counts the rounds of the leader or of the candidate, whichever has had fewer.
	rounds int
	// obvious says that the gap would be significant even under assumedNoise.
	obvious bool
}

func (g gap) exceeds(evidence float64) bool { return g.rounds > 1 && g.evidence > evidence }

func (h *history) measure(leader, other estimate, squares, freedom float64) gap {
	g := gap{rounds: min(leader.rounds, other.rounds)}
	behind := other.score - leader.score
	if behind <= resolution*math.Abs(leader.score) {
		return g
	}
	behind /= math.Sqrt(1/float64(leader.rounds) + 1/float64(other.rounds))
	var noise float64
	if freedom > 0 {
		noise = math.Sqrt(squares / freedom)
		g.evidence = normalDeviate(behind/noise, freedom)
	}
	g.obvious = h.logarithmic && behind > strictEvidence*max(noise, assumedNoise)
	return g
}

// normalDeviate is Wallace's approximation for Student's t. It errs on the low side for one degree of freedom.
func normalDeviate(t, freedom float64) float64 {
	return (8*freedom + 1) / (8*freedom + 3) * math.Sqrt(freedom*math.Log1p(t*t/freedom))
}
