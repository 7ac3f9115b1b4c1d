package autotune

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"gorun/internal/autotune/search"
	"gorun/internal/lists"
)

func drawn(t *testing.T, e *Experiment) string {
	t.Helper()
	e.job.DoNotLaunch = false
	var text strings.Builder
	if err := e.Report().Draw().WritePlain(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestOneFigureAfterTheWarmUpHasNoSpread(t *testing.T) {
	e := experimentOn(t, "")
	e.runs = []search.Run{{Figure: 5}, {Figure: 3}}
	if text := drawn(t, e); !regexp.MustCompile(` 2 +3 +\? `).MatchString(text) {
		t.Error(text)
	}
}

func TestABudgetTooSmallForAnotherRunIsNamed(t *testing.T) {
	e := experimentOn(t, "--budget 1h")
	e.runs = []search.Run{{Figure: 2400, Elapsed: 40 * time.Minute}}
	if err := e.Run(t.Context(), nil, func(string) {}); err != nil {
		t.Fatal(err)
	}
	if text := drawn(t, e); !strings.Contains(text, "the budget was spent") {
		t.Error(text)
	}
	if got := duration(25 * time.Millisecond); got != "25ms" {
		t.Errorf("a quarter of a tiny budget is %s", got)
	}
}

func TestOnlyTheDefaultAndTheBestTwoAreTriedWithLending(t *testing.T) {
	e := experimentOn(t, "")
	plain := len(e.candidates)
	for len(e.candidates) == plain {
		step, more := e.search.Next(e.runs)
		if !more {
			t.Fatal("no variant was added")
		}
		e.runs = append(e.runs, search.Run{Candidate: step.Candidate, Figure: float64(100 - step.Candidate)})
		e.addLending()
	}
	got := lists.Map(e.candidates[plain:], func(c candidate) string { return strings.Join(c.Flags, " ") })
	want := []string{"--lend", "-np 8 --use-hwthread-cpus --lend", "-np 4 --use-hwthread-cpus --lend"}
	if len(e.runs) != plain+1 || !slices.Equal(got, want) {
		t.Errorf("after %d runs of %d layouts, got %q", len(e.runs), plain, got)
	}
}
