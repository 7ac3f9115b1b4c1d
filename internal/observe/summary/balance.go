package summary

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gorun/internal/lend"
	"gorun/internal/lists"
	"gorun/placement"
)

const divideEvenly = "Divide the work more evenly, or give the ranks with more work more CPUs."

// A party is what balance is judged between: a rank, or a group of ranks that lend one another their cores.
type party struct {
	ranks []*rankSummary
	// outside is the longest time that one of them spent outside MPI, and app is that rank's program.
	outside time.Duration
	app     placement.AppID
	// delay is the most that waits for a CPU can have cost it.
	delay time.Duration
}

// own is the least time outside MPI that is the party's own doing.
func (p *party) own() time.Duration { return max(p.outside-p.delay, 0) }

func capacityOf(ranks []*rankSummary) (sum float64) {
	for _, r := range ranks {
		sum += r.capacity
	}
	return sum
}

// cutShort reports whether the rank failed well before a time.
func (r *rankSummary) cutShort(end time.Duration) bool {
	return (r.status == nil || *r.status != 0) && r.Wall < end-min(startUp, end/10)
}

// parties returns those that can be judged by their time outside MPI.
func (report *Report) parties() []*party {
	var ranks []*rankSummary
	for _, peers := range lists.GroupBy(lists.Filter(report.ranks, (*rankSummary).timed), (*rankSummary).app) {
		end := slices.Max(lists.Map(peers, func(r *rankSummary) time.Duration { return r.Wall }))
		if slices.ContainsFunc(peers, func(r *rankSummary) bool { return r.Waits.MPI > 0 }) {
			ranks = append(ranks, lists.Filter(peers, func(r *rankSummary) bool { return !r.cutShort(end) })...)
		}
	}
	// A rank that lends sleeps in MPI, and one that finds no borrower spins.
	sleepOverSpin := map[lend.Pool]time.Duration{}
	for _, r := range lists.Filter(ranks, (*rankSummary).lends) {
		sleepOverSpin[lend.PoolOf(r.planned)] += r.Waits.MPI - 2*(r.CPU-r.cpuOutsideMPI())
	}
	return lists.Map(lists.GroupBy(ranks, func(r *rankSummary) any {
		if r.lends() && sleepOverSpin[lend.PoolOf(r.planned)] >= 0 {
			return lend.PoolOf(r.planned)
		}
		return r
	}), newParty)
}

func newParty(ranks []*rankSummary) *party {
	slowest := slices.MaxFunc(ranks, byOutsideMPI)
	p := &party{ranks: ranks, outside: slowest.outsideMPI(), app: slowest.app(), delay: slowest.Waited()}
	if slowest.lends() {
		// Its threads wait for one another's CPUs all the time. But none spins, so the CPU time was all needed.
		var cpu time.Duration
		for _, r := range ranks {
			cpu += r.cpuOutsideMPI()
		}
		needed := max(slowest.Busiest, time.Duration(float64(cpu)/capacityOf(ranks)))
		p.delay = min(p.delay, max(p.outside-needed, 0))
	}
	return p
}

func byOutsideMPI(a, b *rankSummary) int { return cmp.Compare(a.outsideMPI(), b.outsideMPI()) }

// A pace is how long the job would have taken if nothing had disturbed it, and its slowest party's time outside MPI.
type pace struct{ wall, slowest time.Duration }

func (report *Report) pace(parties []*party) pace {
	var measured, own time.Duration
	for _, p := range parties {
		measured, own = max(measured, p.outside), max(own, p.own())
	}
	return pace{max(report.wall, measured) - (measured - own), own}
}

// speedup is how many times faster the job would be if its slowest party took another time, and whether that pays.
func (p pace) speedup(slowest time.Duration) (times float64, pays bool) {
	saving := p.slowest - slowest
	times = p.wall.Seconds() / (p.wall - saving).Seconds()
	return times, saving >= leastSaving && times >= worthwhile
}

// findImbalance falls back on the CPU times even where the waits are known, since a rank may wait in a sleep of its
// own, which counts as work.
func (report *Report) findImbalance(parties []*party) finding {
	pace := report.pace(parties)
	// Work moves only among the ranks of one program, and the job is then as slow as its slowest program.
	programs := lists.GroupBy(parties, func(p *party) placement.AppID { return p.app })
	var balanced time.Duration
	for _, peers := range programs {
		var work, capacity float64
		for _, p := range peers {
			work += float64(min(p.outside, pace.slowest)) * capacityOf(p.ranks)
			capacity += capacityOf(p.ranks)
		}
		balanced = max(balanced, time.Duration(work/capacity))
	}
	speedup, pays := pace.speedup(balanced)
	if !pays {
		return findUnevenCPUTime(report.ranks)
	}
	f := finding{kind: imbalance, speedup: speedup, remedy: divideEvenly + report.lendingAdvice(parties, pace)}
	for _, peers := range programs {
		slow, light := divide(peers, (balanced+pace.slowest)/2)
		f.slow, f.ranks = append(f.slow, slow...), append(f.ranks, light...)
	}
	outside := func(r *rankSummary) float64 { return r.outsideMPI().Seconds() }
	f.message = fmt.Sprintf("the ranks are out of balance: slow %s spent %s s outside MPI and %s only %s s. "+
		"A balanced job would be about %.2f times faster",
		names(f.slow), spread(f.slow, outside, "%.1f"), names(f.ranks), spread(f.ranks, outside, "%.1f"), speedup)
	return f
}

// divide returns a program's ranks that took longer than a limit by their own doing, and those that waited for them.
func divide(peers []*party, limit time.Duration) (slow, light []*rankSummary) {
	for _, p := range peers {
		if p.own() >= limit {
			slow = append(slow, lists.Filter(p.ranks, func(r *rankSummary) bool { return r.outsideMPI() >= limit })...)
		} else if p.outside < limit {
			light = append(light, p.ranks...)
		}
	}
	if slow == nil {
		return nil, nil
	}
	return slow, light
}

// findUnevenCPUTime compares only the ranks of one program.
func findUnevenCPUTime(ranks []*rankSummary) finding {
	cpuSeconds := func(r *rankSummary) float64 { return r.CPU.Seconds() }
	f := finding{kind: imbalance, remedy: divideEvenly}
	ranks = lists.Filter(ranks, func(r *rankSummary) bool { return r.measured() && !r.lends() })
	for _, peers := range lists.GroupBy(ranks, (*rankSummary).app) {
		heaviest := slices.MaxFunc(peers, func(a, b *rankSummary) int { return cmp.Compare(a.CPU, b.CPU) })
		light := lists.Filter(peers, func(r *rankSummary) bool { return r.lighterThan(heaviest) })
		if len(light) == 0 {
			continue
		}
		f.message = cmp.Or(f.message, fmt.Sprintf(
			"the ranks are out of balance: %s used %s s of CPU time, and rank %d used %.1f s",
			names(light), spread(light, cpuSeconds, "%.1f"), heaviest.ID, cpuSeconds(heaviest)))
		f.ranks, f.slow = append(f.ranks, light...), append(f.slow, heaviest)
	}
	return f
}

// lighterThan reports whether r had much less to do than another rank. It counts the time that r waited for a CPU as
// work, since the other rank may have spent that time waiting busily for r. So it does any time that r is known to have
// spent in MPI, which has been judged already, or suspended.
func (r *rankSummary) lighterThan(other *rankSummary) bool {
	wanted := (r.cpuOutsideMPI() + r.Waited()).Seconds() + (r.Waits.MPI+r.Suspended).Seconds()*r.capacity
	fair := other.CPU.Seconds() * min(1, r.capacity/other.capacity)
	return !r.cutShort(other.Wall) && wanted < lightBelow*fair &&
		fair-wanted >= shortest.Seconds()*max(1, min(r.capacity, other.capacity))
}
