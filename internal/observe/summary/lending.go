package summary

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gorun/internal/lend"
	"gorun/internal/lists"
	"gorun/internal/rank/program"
	"gorun/internal/sys/environ"
	"gorun/placement"
)

// Under --lend, threads sleep in each parallel region and barrier. That takes barrierCost longer if they share a core,
// and wakingCost more if an idle core must be woken. Both were measured in a virtual machine, where waking is slow.
const barrierCost, wakingCost = 7 * time.Microsecond, 60 * time.Microsecond

func (report *Report) hasAskedToLend() bool {
	return slices.ContainsFunc(report.ranks, (*rankSummary).lends) ||
		slices.ContainsFunc(report.programs, func(p program.Program) bool { return p.Lend })
}

// mayLendInTurn reports whether --lend would pay if the ranks' time in MPI came from waiting for one another.
func (report *Report) mayLendInTurn() bool {
	gainsLittle := func(r *rankSummary) bool {
		return r.savingWith(r, r.outsideMPI()).Seconds() < (worthwhile-1)*r.Wall.Seconds()
	}
	return !report.hasAskedToLend() && !slices.ContainsFunc(report.ranks, gainsLittle) &&
		len(lend.Groups(report.plan)) > 0
}

// lendingAdvice returns a sentence to add to a remedy, if --lend would pay.
func (report *Report) lendingAdvice(parties []*party, pace pace) string {
	if slices.ContainsFunc(parties, func(p *party) bool { return len(p.ranks) == 1 && p.ranks[0].lends() }) {
		return " --lend has moved little: check that the slow ranks run long OpenMP loops with their whole team, " +
			"and that no script sets OMP_NUM_THREADS or OMP_WAIT_POLICY."
	}
	if report.hasAskedToLend() {
		return ""
	}
	times := map[placement.RankID]time.Duration{}
	for _, p := range parties {
		times[p.ranks[0].ID] = min(p.outside, pace.slowest)
	}
	for _, ids := range lend.Groups(report.plan) {
		ids = lists.Filter(ids, func(id placement.RankID) bool { _, judged := times[id]; return judged })
		slices.SortFunc(ids, func(a, b placement.RankID) int { return cmp.Compare(times[b], times[a]) })
		// A lender helps one rank: the quickest the slowest, and so on.
		for i := range len(ids) / 2 {
			slow, quick := ids[i], ids[len(ids)-1-i]
			times[slow] -= report.ranks[slow].savingWith(report.ranks[quick], times[slow]-times[quick])
		}
		for _, id := range ids {
			times[id] += time.Duration(report.ranks[id].Waits.Barriers) * barrierCost
		}
	}
	var slowest time.Duration
	for _, t := range times {
		slowest = max(slowest, t)
	}
	speedup, pays := pace.speedup(slowest)
	if !pays {
		return ""
	}
	how := "add --lend"
	if slices.ContainsFunc(report.programs, func(p program.Program) bool {
		return environ.Get(p.Env, environ.NumThreads) != ""
	}) {
		how = "unset " + environ.NumThreads + ", keep the CPUs per rank, and " + how
	}
	return fmt.Sprintf(" Or %s, so that slow ranks borrow the cores of those that wait: up to %.2f times faster.",
		how, speedup)
}

// savingWith is the time that r would save with the cores of a lender that now waits so long for it. Only its parallel
// regions gain, which are taken to be spread evenly over its time.
func (r *rankSummary) savingWith(lender *rankSummary, wait time.Duration) time.Duration {
	if r.Waits.Team == 0 || wait == 0 {
		return 0
	}
	parallel := min(r.Waits.Parallel.Seconds()/r.outsideMPI().Seconds(), 1)
	faster := 1 + min(lender.capacity/r.capacity, 1) // the team is only doubled
	waking := (time.Duration(r.Waits.Barriers) * wakingCost).Seconds() / r.outsideMPI().Seconds()
	return time.Duration(float64(wait) * max(parallel*(1-1/faster)-waking, 0))
}
