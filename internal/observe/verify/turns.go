package verify

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// turns finds ranks whose busy threads take turns on one CPU while another CPU of their masks idles. Each such rank is
// within its own mask, so only a look at the whole node shows the fault.
type turns struct {
	at    time.Duration
	idled map[cpuset.CPU]time.Duration // each CPU's idle time at the last sample; nil if no CPU was shared then
	ranks map[*watched]*sharing
}

// A sharing is the latest CPU that a rank shared, and how long it has shared any.
type sharing struct {
	lasted time.Duration
	cpu    cpuset.CPU
	unused cpuset.CPUs
	ranks  []placement.RankID
	tids   []int
}

type runner struct {
	rank *watched
	Thread
}

// add takes the ranks that have just been sampled. idleTimes says how long each CPU has idled in all.
func (t *turns) add(ranks []*watched, idleTimes func() map[cpuset.CPU]time.Duration) {
	now, runners, taken := t.at, []runner(nil), []cpuset.CPU(nil)
	for _, rank := range ranks {
		now = max(now, rank.checker().last)
		for _, thread := range rank.checker().threads {
			if thread.busy {
				runners, taken = append(runners, runner{rank, thread.Thread}), append(taken, thread.Last)
			}
		}
	}
	shared := lists.Filter(lists.GroupBy(runners, func(r runner) cpuset.CPU { return r.Last }), func(on []runner) bool {
		return slices.ContainsFunc(on, func(r runner) bool { return r.rank != on[0].rank })
	})
	interval, before := now-t.at, t.idled
	t.at, t.idled = now, nil
	if len(shared) == 0 {
		return
	}
	t.idled = idleTimes()
	var idle []cpuset.CPU
	for cpu, idled := range before {
		if t.idled[cpu]-idled > interval/2 {
			idle = append(idle, cpu)
		}
	}
	occupied, idling, counted := cpuset.Of(taken...), cpuset.Of(idle...), map[*watched]bool{}
	for _, on := range shared {
		reach := cpuset.Join(lists.Map(on, func(r runner) cpuset.CPUs { return r.Mask })...)
		for _, r := range on {
			// A CPU that the threads may use, and do not, may be busy with another job, so it counts only if it idles.
			unused := r.rank.Mask.Minus(occupied).Minus(reach.Minus(idling))
			if !unused.Empty() && !counted[r.rank] {
				counted[r.rank] = true
				t.note(r.rank, on, unused, interval)
			}
		}
	}
}

func (t *turns) note(rank *watched, on []runner, unused cpuset.CPUs, interval time.Duration) {
	if t.ranks == nil {
		t.ranks = map[*watched]*sharing{}
	}
	s := &sharing{lasted: interval, cpu: on[0].Last, unused: unused}
	if earlier := t.ranks[rank]; earlier != nil {
		s.lasted += earlier.lasted
	}
	for _, r := range on {
		s.ranks = append(s.ranks, r.rank.Rank)
		if r.rank == rank {
			s.tids = append(s.tids, r.TID)
		}
	}
	t.ranks[rank] = s
}

// finding reports a rank that shared a CPU for most of the time that it was busy.
func (t *turns) finding(rank *watched, program string) (Finding, bool) {
	s := t.ranks[rank]
	if s == nil || s.lasted < max(enoughWork, rank.checker().busyFor/2) {
		return Finding{}, false
	}
	names := lists.Map(lists.Unique(s.ranks), func(id placement.RankID) string { return strconv.Itoa(int(id)) })
	return Finding{
		Kind: StackedRanks, Severity: StackedRanks.severity(), Rank: rank.Rank, Host: rank.Host, Program: program,
		TIDs: s.tids, CPUs: cpuset.Of(s.cpu),
		Message: fmt.Sprintf("busy threads of ranks %s took turns on CPU %d while CPUs %s had none",
			phrase.List(names), s.cpu, s.unused),
		Cause: "the ranks have the same mask and each pins its threads as if it were alone, " +
			"a wrapper such as taskset gives them the same CPU, or the kernel does not balance these CPUs",
		Remedy: "let gorun bind the ranks and place their threads, have the wrapper give each rank its own CPUs, " +
			"or unset OMP_PROC_BIND and OMP_PLACES",
	}, true
}
