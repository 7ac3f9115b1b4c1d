package autotune

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"gorun/internal/autotune/search"
	"gorun/internal/lists"
	"gorun/internal/phrase"
)

// firstWait is how long the very first run may take before another layout is tried.
const firstWait = 20 * time.Second

var errBudget = errors.New("the budget was spent")

// Open makes the directory for the runs' output.
func (e *Experiment) Open() (err error) {
	if e.dir, err = os.MkdirTemp(filepath.Clean(e.job.Tuning.RunsDir), "gorun-autotune-"); err != nil {
		return fmt.Errorf("cannot keep the runs' output: %w; --runs-dir names another place", err)
	}
	return nil
}

// Run makes runs until the search is over, the budget is spent or the context ends. It calls say with a line
// about each run.
func (e *Experiment) Run(ctx context.Context, stdin io.Reader, say func(string)) error {
	say(fmt.Sprintf("trying %s; each run's output is in %s", phrase.Count(len(e.candidates), "layout"), e.dir))
	if budget := e.job.Tuning.Budget; budget > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, budget, errBudget)
		defer cancel()
	}
	input := newInput(stdin)
	for setAside := 0; ctx.Err() == nil; {
		e.addLending()
		step, more := e.search.Next(e.runs)
		if !more {
			if e.search.OutOfTime(e.runs) {
				e.ending = errBudget.Error()
			}
			return nil
		}
		step, provisional := e.guardAgainstHang(step, setAside)
		c := &e.candidates[step.Candidate]
		e.started++
		log := filepath.Join(e.dir, fmt.Sprintf("%03d-%dx%d.log", e.started, c.Ranks, c.Threads))
		result, err := e.try(ctx, c, step, input, log)
		if err != nil {
			e.ending = "gorun failed"
			return err
		}
		news := result.failure
		switch {
		case result.interrupted:
			continue
		case result.suspended:
			news = "suspended, so it does not count"
		case provisional && result.Outcome == search.Stopped:
			setAside++
			news = fmt.Sprintf("not done after %s, so another goes first in case it hangs (--timeout sets the wait)",
				duration(step.Limit))
		default:
			e.runs = append(e.runs, result.Run)
			c.failure, c.status, c.log = result.failure, result.status, log
		}
		if news == "" {
			news = e.figure(result.Figure)
		}
		if result.crowded {
			e.crowded++
			news += ", beside another job"
		}
		say(fmt.Sprintf("run %d: %s: %s%s", e.started, c, news, e.outlook(ctx)))
	}
	e.ending = "the search was interrupted"
	if errors.Is(context.Cause(ctx), errBudget) {
		e.ending = errBudget.Error()
	}
	return nil
}

// addLending adds, after the first round, the lending variants of the default and of the best two other layouts that
// have one. Lending gains most where a layout is slow, so the default gets its chance wherever it stands.
func (e *Experiment) addLending() {
	if len(e.lending) == 0 {
		return
	}
	leaders, known := e.search.Leaders(e.runs)
	if !known {
		return
	}
	bases := lists.Filter(leaders, func(id int) bool { return id > 0 && e.lending[id].Lends })
	bases = bases[:min(len(bases), 2)]
	if e.lending[0].Lends && e.search.Judge(e.runs).Standings[0].Status != search.Broken {
		bases = append(bases, 0)
	}
	slices.Sort(bases)
	for _, base := range bases {
		id := len(e.candidates)
		e.candidates, e.search.Complexity = append(e.candidates, e.lending[base]), append(e.search.Complexity, id)
		e.search.Bases[id] = base
	}
	e.lending = nil
}

// guardAgainstHang bounds a run while no figure says how long one should take. The layouts then take turns, with
// a limit that grows so fast that a long program loses about one run to it.
func (e *Experiment) guardAgainstHang(step search.Step, setAside int) (_ search.Step, provisional bool) {
	var untried []int
	for i := range e.candidates {
		if !slices.ContainsFunc(e.runs, func(r search.Run) bool { return r.Candidate == i }) {
			untried = append(untried, i)
		}
	}
	measured := slices.ContainsFunc(e.runs, func(r search.Run) bool { return r.Outcome == search.Measured })
	if measured || e.job.Timeout > 0 || len(untried) < 2 {
		return step, false
	}
	limit := firstWait << min(2*setAside, 24)
	if budget := e.job.Tuning.Budget; budget > 0 {
		limit = budget / 4 << min(setAside, 2)
	}
	return search.Step{Candidate: untried[setAside%len(untried)], Limit: limit}, true
}

// outlook says how much of the search is left, if that is known.
func (e *Experiment) outlook(ctx context.Context) string {
	runs, left := e.search.Remaining(e.runs)
	if deadline, ok := ctx.Deadline(); ok {
		left = min(left, time.Until(deadline))
	}
	if runs <= 0 || left <= 0 {
		return ""
	}
	return fmt.Sprintf(" [about %s left]", duration(left))
}

func duration(d time.Duration) string {
	if d < 100*time.Millisecond {
		return d.Round(time.Millisecond).String()
	}
	if d < 10*time.Second {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}
