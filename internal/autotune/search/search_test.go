package search

import (
	"cmp"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// A simulation stands for a program that is being tuned. Its candidates are simplest first.
type simulation struct {
	Search
	means []float64
	// noise is relative, and drift is the relative change from one run to the next. cold scales the first run.
	noise, drift, cold float64
	// figure, if set, turns a run's seconds into the metric.
	figure func(seconds float64) float64
	// alter, if set, changes a candidate's nth run, counted from 0.
	alter func(run *Run, n int)
}

func (p simulation) search(random *rand.Rand) ([]Run, Verdict) {
	s := p.Search
	s.Complexity, s.Metric = make([]int, len(p.means)), p.figure != nil
	var runs []Run
	counts := make([]int, len(p.means))
	for step, more := s.Next(runs); more; step, more = s.Next(runs) {
		seconds := p.means[step.Candidate] * math.Exp(p.noise*random.NormFloat64()+p.drift*float64(len(runs)))
		if runs == nil {
			seconds *= cmp.Or(p.cold, 1)
		}
		run := Run{Candidate: step.Candidate, Figure: seconds, Elapsed: time.Duration(seconds * float64(time.Second))}
		if p.figure != nil {
			run.Figure = p.figure(seconds)
		}
		if p.alter != nil {
			p.alter(&run, counts[step.Candidate])
		}
		if step.Limit > 0 && run.Elapsed > step.Limit {
			run = Run{Candidate: step.Candidate, Outcome: Stopped, Elapsed: step.Limit}
		}
		runs = append(runs, run)
		counts[step.Candidate]++
	}
	return runs, s.Judge(runs)
}

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func equal(n int) []float64 { return slices.Repeat([]float64{10}, n) }

func countOf(runs []Run, id int) int {
	return len(slices.DeleteFunc(slices.Clone(runs), func(r Run) bool { return r.Candidate != id }))
}

var conditions = map[string]simulation{
	"plain":     {},
	"slowing":   {drift: 0.002},
	"hastening": {drift: -0.002},
	"cold":      {cold: 3},
	"maximized": {Search: Search{Maximize: true}, figure: func(s float64) float64 { return 1 / s }},
	"negative":  {Search: Search{Maximize: true}, figure: func(s float64) float64 { return -s }},
	"near zero": {figure: func(s float64) float64 { return s - 10 }},
	"rounded":   {figure: func(s float64) float64 { return math.Round(2*s) / 2 }},
}

var trialsFlag = flag.Int("trials", 100, "searches for each simulated case")

// trial runs a search, and checks the bounds on its runs.
func trial(t *testing.T, p simulation, random *rand.Rand) (int, Verdict) {
	t.Helper()
	runs, verdict := p.search(random)
	for id := range p.means {
		if n := countOf(runs, id); n == 0 || n > MaxRuns {
			t.Fatalf("candidate %d ran %d times", id, n)
		}
	}
	return len(runs), verdict
}

// All the others tie for second place, which is the hardest case.
func TestFindsOneThatIsTenPercentAhead(t *testing.T) {
	trials := *trialsFlag
	for name, p := range conditions {
		t.Run(name, func(t *testing.T) {
			for _, n := range []int{2, 14} {
				random, found, decided, total := seeded(), 0, 0, 0
				for range trials {
					ahead := random.IntN(n)
					p.means, p.noise = equal(n), 0.05
					p.means[ahead] = 9
					runs, v := trial(t, p, random)
					total += runs
					if v.Best == ahead {
						found++
					}
					if v.Best == ahead && v.Decided {
						decided++
					}
				}
				t.Logf("%d candidates: found %d, decided %d of %d, in %d runs", n, found, decided, trials, total/trials)
				if found < trials*95/100 || decided < trials*90/100 {
					t.Errorf("%d candidates: found %d times and decided %d, of %d", n, found, decided, trials)
				}
			}
		})
	}
}

func TestSeldomCallsAWinnerAmongEquals(t *testing.T) {
	trials := *trialsFlag
	fields := [][]float64{equal(2), equal(10), {10, 10, 10.5, 11, 11, 12, 13, 15, 18, 40}}
	for name, p := range conditions {
		t.Run(name, func(t *testing.T) {
			for _, means := range fields {
				random, called, simplest := seeded(), 0, 0
				for range trials {
					p.means, p.noise = means, 0.05
					_, v := trial(t, p, random)
					if v.Decided {
						called++
					}
					if v.Best == 0 {
						simplest++
					}
				}
				t.Logf("%d candidates: called %d, simplest %d of %d", len(means), called, simplest, trials)
				if called > trials*5/100 || simplest < trials*90/100 {
					t.Errorf("%v: a winner %d times and the simplest %d, of %d", means, called, simplest, trials)
				}
			}
		})
	}
}

// A node of 128 cores has 10 candidates without SMT, and about 20 with it.
func TestNeedsHalfOfTenRunsEach(t *testing.T) {
	trials := *trialsFlag
	for _, n := range []int{10, 20} {
		sloping, oneAhead := equal(n), equal(n)
		for i := range n {
			sloping[i] *= 1 + 0.01*float64((i-3)*(i-3))
		}
		oneAhead[n/2] = 9
		for name, means := range map[string][]float64{"equal": equal(n), "sloping": sloping, "one ahead": oneAhead} {
			random, total, within, found := seeded(), 0, 0, 0
			for range trials {
				runs, v := trial(t, simulation{means: means, noise: 0.05}, random)
				if v.Best == n/2 {
					found++
				}
				total += runs
				if runs <= 5*n {
					within++
				}
			}
			t.Logf("%d %s: %d runs on average, and within half in %d of %d", n, name, total/trials, within, trials)
			if name == "one ahead" && found < trials*95/100 {
				t.Errorf("%d candidates: found %d times of %d", n, found, trials)
			}
			if total > 5*n*trials {
				t.Errorf("%d %s: %d runs on average", n, name, total/trials)
			}
		}
	}
}

func TestUnusualNoiseMakesNoWinner(t *testing.T) {
	trials := *trialsFlag
	var random *rand.Rand
	for name, p := range map[string]simulation{
		"loud":        {means: equal(2), noise: 0.4, figure: func(s float64) float64 { return s }},
		"only drift":  {means: equal(3), drift: 0.02},
		"long budget": {Search: Search{Budget: 1200 * time.Second}, means: equal(2), noise: 0.05},
		"steady losers": {means: []float64{10, 10, 14, 14, 15, 15, 16, 16}, noise: 0.002, alter: func(r *Run, _ int) {
			if r.Candidate < 2 {
				r.Figure *= 1 + 0.05*random.NormFloat64()
			}
		}},
	} {
		random = seeded()
		called := 0
		for range trials {
			if _, v := p.search(random); v.Decided {
				called++
			}
		}
		t.Logf("%s: called %d of %d", name, called, trials)
		if called > trials*5/100 {
			t.Errorf("%s: a winner %d times of %d", name, called, trials)
		}
	}
}

func TestFiguresWithoutNoise(t *testing.T) {
	less := func(n float64) func(float64) float64 { return func(s float64) float64 { return s - n } }
	for name, c := range map[string]struct {
		simulation
		best     int
		decided  bool
		mostRuns int
	}{
		"one candidate":  {simulation{means: equal(1)}, 0, true, 3},
		"no candidate":   {simulation{}, -1, false, 0},
		"equal":          {simulation{means: equal(3)}, 0, false, 60},
		"all zero":       {simulation{means: equal(3), figure: less(10)}, 0, false, 60},
		"slightly ahead": {simulation{means: []float64{10, 9.99, 10}}, 1, true, 13},
		"zero is best":   {simulation{means: []float64{11, 12, 10}, figure: less(10)}, 2, true, 13},
		"two are best":   {simulation{means: []float64{12, 10, 10}}, 1, false, 45},
		"both signs": {
			simulation{Search: Search{Maximize: true}, means: []float64{9, 11, 10}, figure: less(10)}, 1, true, 13,
		},
	} {
		runs, v := c.search(seeded())
		if v.Best != c.best || v.Decided != c.decided || len(runs) > c.mostRuns {
			t.Errorf("%s: best %d and decided %t after %d runs", name, v.Best, v.Decided, len(runs))
		}
	}
}

func TestCandidatesTakeTurns(t *testing.T) {
	runs, _ := simulation{means: equal(3)}.search(seeded())
	for i, want := range []int{0, 0, 1, 2, 2, 1, 0, 0, 1, 2} {
		if runs[i].Candidate != want {
			t.Fatalf("run %d is of candidate %d, want %d", i, runs[i].Candidate, want)
		}
	}
}

func TestComplexityBreaksTies(t *testing.T) {
	s := Search{Complexity: []int{2, 0, 1}}
	var runs []Run
	for step, more := s.Next(runs); more; step, more = s.Next(runs) {
		runs = append(runs, Run{Candidate: step.Candidate, Figure: 1, Elapsed: time.Second})
	}
	if v := s.Judge(runs); v.Best != 1 || runs[0].Candidate != 1 {
		t.Errorf("best is %d, and %d ran first", v.Best, runs[0].Candidate)
	}
}

func TestFailuresAndSlowRuns(t *testing.T) {
	at := func(id, nth int, change func(*Run)) func(*Run, int) {
		return func(r *Run, n int) {
			if r.Candidate == id && n == nth {
				change(r)
			}
		}
	}
	fail := func(r *Run) { r.Outcome = Failed }
	stall := func(r *Run) { r.Elapsed = time.Hour }
	same := func(s float64) float64 { return s }
	for name, c := range map[string]struct {
		simulation
		want []Status
	}{
		"far slower": {simulation{means: []float64{10, 50, 12}}, []Status{Contending, TooSlow, Dropped}},
		"slow with metric": {
			simulation{means: []float64{10, 50, 5000}, figure: same}, []Status{Contending, Dropped, TooSlow},
		},
		"first fails": {
			simulation{means: []float64{5, 12, 10}, alter: at(0, 0, fail)}, []Status{Broken, Dropped, Contending},
		},
		"leader fails": {
			simulation{means: []float64{5, 50, 70}, alter: at(0, 2, fail)}, []Status{Broken, Contending, Dropped},
		},
		"leader stalls": {simulation{means: []float64{12, 10}, alter: at(1, 1, stall)}, []Status{Dropped, Contending}},
		"all fail": {
			simulation{means: equal(2), alter: func(r *Run, _ int) { fail(r) }}, []Status{Broken, Broken},
		},
	} {
		_, v := c.search(seeded())
		var got []Status
		for _, standing := range v.Standings {
			got = append(got, standing.Status)
		}
		best := slices.Index(c.want, Contending)
		if !slices.Equal(got, c.want) || v.Best != best || v.Decided != (best >= 0) {
			t.Errorf("%s: statuses %v, want %v; best %d, decided %t", name, got, c.want, v.Best, v.Decided)
		}
	}
}

func TestBudget(t *testing.T) {
	for budget, want := range map[time.Duration]int{time.Second: 1, 35 * time.Second: 3, 995 * time.Second: 99} {
		runs, v := simulation{Search: Search{Budget: budget}, means: equal(3)}.search(seeded())
		if len(runs) != want || v.Best != 0 || v.Decided {
			t.Errorf("%v: %d runs, want %d; best %d, decided %t", budget, len(runs), want, v.Best, v.Decided)
		}
	}
}

func TestAnInterruptedSearchStillTells(t *testing.T) {
	s := Search{Complexity: []int{0, 1, 2}}
	v := s.Judge([]Run{{Figure: 90}, {Figure: 30}, {Candidate: 1, Figure: 10}})
	if v.Best != 1 || v.Decided || v.Standings[2].Status != Untried {
		t.Errorf("got %+v", v)
	}
}

func TestSpreadLeavesOutTheColdRun(t *testing.T) {
	v := Search{Complexity: []int{0}}.Judge([]Run{{Figure: 90}, {Figure: 1}, {Figure: 2}, {Figure: 3}})
	got := v.Standings[0]
	if len(got.Figures) != 4 || math.Abs(got.Mean-2) > 1e-9 || math.Abs(got.Deviation-1) > 1e-9 {
		t.Errorf("got %+v", got)
	}
}

func TestRemainingIsCloseForEquals(t *testing.T) {
	for _, p := range []simulation{
		{means: equal(1)}, {means: equal(2)}, {means: equal(20)},
		{Search: Search{Budget: 305 * time.Second}, means: equal(4)},
	} {
		runs, _ := p.search(seeded())
		s := Search{Complexity: make([]int, len(p.means)), Budget: p.Budget}
		for done := 1; done <= len(runs); done++ {
			count, left := s.Remaining(runs[:done])
			want := len(runs) - done
			near := (count == 0) == (want == 0) && max(count-want, want-count) <= 4
			if !near || left != time.Duration(count)*10*time.Second {
				t.Fatalf("%d candidates, %d runs done: %d left in %v, want %d", len(p.means), done, count, left, want)
			}
		}
	}
}

func TestAVariantCostsFewRunsUnlessItGains(t *testing.T) {
	trials := *trialsFlag
	for name, p := range conditions {
		p.noise, p.Bases = 0.05, map[int]int{2: 0}
		random, found, kept, runsOfEqual := seeded(), 0, 0, 0
		for range trials {
			p.means = []float64{10, 15, 10}
			runs, v := p.search(random)
			runsOfEqual += countOf(runs, 2)
			if v.Best == 2 {
				kept++
			}
			p.means[2] = 9
			if _, v = p.search(random); v.Best == 2 {
				found++
			}
		}
		t.Logf("%s: a gain found %d times, a tie kept %d, in %d runs", name, found, kept, runsOfEqual/trials)
		if found < trials*90/100 || kept > trials*5/100 || runsOfEqual > 8*trials {
			t.Errorf("%s: found %d and kept %d of %d, in %d runs", name, found, kept, trials, runsOfEqual)
		}
	}
}
