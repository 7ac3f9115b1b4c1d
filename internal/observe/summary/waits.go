package summary

import (
	"fmt"
	"slices"
	"time"

	"gorun/internal/lists"
)

// timed reports whether the rank's waits are known. If not, all its shares are 0.
func (r *rankSummary) timed() bool { return r.measured() && r.Waits.Span > 0 }

func (r *rankSummary) share(t time.Duration) float64 {
	if !r.timed() {
		return 0
	}
	return t.Seconds() / r.Waits.Span.Seconds()
}

// The three shares add up to 1 even if the measured waits exceed the span.
func (r *rankSummary) mpi() float64    { return min(r.share(r.Waits.MPI), 1) }
func (r *rankSummary) openMP() float64 { return r.share(min(r.Waits.OpenMP, r.outsideMPI())) }
func (r *rankSummary) work() float64   { return r.share(max(r.outsideMPI()-r.Waits.OpenMP, 0)) }

func (r *rankSummary) betweenPolls() float64 { return r.share(r.Waits.BetweenPolls) }

func (r *rankSummary) outsideMPI() time.Duration { return max(r.Waits.Span-r.Waits.MPI, 0) }

// cpuOutsideMPI leaves out the CPU time that the busiest thread can only have had in MPI. A library may spin or sleep.
func (r *rankSummary) cpuOutsideMPI() time.Duration {
	return r.CPU - min(max(r.Busiest-(r.Wall-r.Waits.MPI), 0), r.Waits.MPI)
}

// findMPITime finds the time in MPI that all the ranks of a program have, and that balancing their totals would leave.
// It weighs programs by their CPUs, so that a small one may serve a large one.
func (report *Report) findMPITime(parties []*party) finding {
	var delay time.Duration // while one rank has no CPU, all others may wait for it in MPI
	var found []*rankSummary
	for _, p := range parties {
		delay = max(delay, p.delay)
	}
	var lost, capacity float64
	for _, peers := range lists.GroupBy(report.ranks, (*rankSummary).app) {
		common := slices.Min(lists.Map(peers, func(r *rankSummary) time.Duration { return r.Waits.MPI })) - delay
		part, cpus := common.Seconds()/report.wall.Seconds(), capacityOf(peers)
		if capacity += cpus; common >= longWait && part >= muchMPI {
			found, lost = append(found, peers...), lost+part*cpus
		}
	}
	if lost < muchMPI*capacity {
		return finding{}
	}
	f := finding{
		kind: mpiTime, ranks: found,
		message: fmt.Sprintf("%s spent %s%% of the time in MPI", names(found), percents(found, (*rankSummary).mpi)),
		remedy: "Communication is slow, or the ranks take turns to wait for one another. " +
			"Try fewer ranks with more threads each; a profiler shows which calls wait.",
	}
	if len(found) < len(report.ranks) {
		f.remedy = "They may be waiting for another of the job's programs. If so, give that one more of the CPUs."
		f.remedy += report.lendingAdvice(parties, report.pace(parties))
	} else if report.mayLendInTurn() {
		f.remedy += " If they take turns, try --lend."
	}
	return f
}

// findOpenMPWaiting finds the idle threads that spin, and so escape findIdle.
func findOpenMPWaiting(ranks []*rankSummary, idle []finding) finding {
	told := setOf(lists.Map(idle, func(f finding) []*rankSummary { return f.ranks })...)
	found := lists.Filter(ranks, func(r *rankSummary) bool {
		// A team waits for any thread that has no CPU. Under --lend that is by design, while its cores run its threads.
		delay := r.Waited()
		if r.lends() {
			delay = min(delay, max(r.outsideMPI()-time.Duration(float64(r.cpuOutsideMPI())/r.capacity), 0))
		}
		own := r.Waits.OpenMP - delay
		return own >= longWait && r.share(own) >= muchOpenMP && !told[r] && r.planned.GPUs.Empty()
	})
	f := finding{
		kind: openMPWaiting, ranks: found,
		message: fmt.Sprintf("the OpenMP threads of %s had nothing to do for %s%% of the time",
			names(found), percents(found, (*rankSummary).openMP)),
		remedy: "Look for serial parts and uneven loops, or run more ranks with fewer threads each.",
	}
	if slices.ContainsFunc(found, (*rankSummary).lends) {
		f.remedy += " Compare a run without --lend, which makes short loops, small tasks and locks slower."
	}
	return f
}
