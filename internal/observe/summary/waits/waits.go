// Package waits divides a rank's time into work, MPI and OpenMP's waiting. The rank's own processes take the times,
// with libgorun-summary.so.
package waits

import (
	"cmp"
	"slices"
	"time"

	"gorun/internal/lists"
)

// Times divide a rank's time. What they leave of Span is the program's work. The zero value means that they are
// unknown.
type Times struct {
	// Span is the rank's wall time, without the time that MPI took to start.
	Span time.Duration
	// MPI is the time inside MPI. OpenMP is how long the team's average thread had nothing to do at other times.
	MPI, OpenMP time.Duration
	// Team is the number of the rank's OpenMP threads, or 0 if the program was not seen to use OpenMP.
	Team int
	// Parallel is the time in OpenMP's parallel regions, and Barriers counts the regions and the barriers in them.
	// A task or a critical section counts as a part of one.
	Parallel time.Duration
	Barriers int64
	// BetweenPolls is the part of the work that came in short pieces between polls of MPI that found nothing. A loop
	// that only waits looks the same, if it is slow.
	BetweenPolls time.Duration
}

// A Rank is what else is known of the rank that has written some records.
type Rank struct {
	Begun     time.Time
	Wall, CPU time.Duration
	// CPUs is how many of its threads can run at once.
	CPUs int
	// LacksMPI says that the rank is known not to have started MPI.
	LacksMPI bool
}

// Times returns the rank's times so far.
func (r *Records) Times(rank Rank) Times {
	records, err := r.read()
	if err != nil {
		return Times{}
	}
	return divide(records, rank, now()-time.Since(rank.Begun)+rank.Wall)
}

// divide adds up the processes that have started MPI, or all if none has. `end` is when the rank was last seen.
func divide(records []record, rank Rank, end instant) Times {
	hasMPI := func(p record) bool { return slices.ContainsFunc(p.threads, account.isPrimary) }
	if withMPI := lists.Filter(records, hasMPI); len(withMPI) > 0 {
		records = withMPI
	} else if !rank.LacksMPI {
		return Times{}
	}
	sum := Times{Span: rank.Wall}
	var lives time.Duration
	for _, p := range lists.Filter(records, func(p record) bool { return len(p.threads) > 0 }) {
		p.Ended = cmp.Or(p.Ended, end)
		times, starting := p.divide(rank.CPUs)
		// Processes that run side by side share the rank's cores in ways that the records do not show.
		if lives += p.Ended - p.Begun; !p.isTrustworthy(times, rank) || lives > rank.Wall+rank.Wall/20 {
			return Times{}
		}
		sum.Span -= starting
		sum.MPI += times.MPI
		sum.OpenMP += times.OpenMP
		sum.Team = max(sum.Team, times.Team)
		sum.Parallel += times.Parallel
		sum.Barriers += times.Barriers
		sum.BetweenPolls += times.BetweenPolls
	}
	sum.Span = max(sum.Span, sum.MPI+sum.OpenMP)
	return sum
}

func (a account) isPrimary() bool { return a.Role == primary }

// closed returns the account with the activity that the thread was still in at the end.
func (a account) closed(end instant) account {
	if a.Since > 0 && a.InRegion&^1 == 0 && a.Activity >= 0 && a.Activity < activities { // the rank may have damaged it
		a.Spent[a.InRegion][a.Activity] += max(end-a.Since, 0)
	}
	return a
}

func (a account) spent(in activity) time.Duration { return a.Spent[0][in] + a.Spent[1][in] }

func (a account) inRegions() (sum time.Duration) {
	for _, t := range a.Spent[1] {
		sum += t
	}
	return sum
}

// leader returns the index of the thread that stands for the process.
func (p record) leader() int { return max(slices.IndexFunc(p.threads, account.isPrimary), 0) }

// divide returns one process's times, and how long MPI took to start.
func (p record) divide(cpus int) (t Times, starting time.Duration) {
	leader := p.threads[p.leader()].closed(p.Ended)
	starting, t.BetweenPolls = leader.spent(startingMPI), leader.BetweenPolls
	t.Span = p.Ended - p.Begun - starting
	serialMPI := leader.Spent[0][inMPI]
	// These are sums over the team, within the parallel regions.
	work, mpi, team := time.Duration(0), leader.Spent[1][inMPI], 1
	for _, a := range p.threads {
		if a = a.closed(p.Ended); a.Role == worker {
			work, mpi, team = work+a.spent(atWork), mpi+a.spent(inMPI), team+1
		} else { // any thread may lead a team
			work += a.Spent[1][atWork]
			t.Parallel, t.Barriers = max(t.Parallel, a.inRegions()), max(t.Barriers, a.BarrierParts/barrierParts)
		}
	}
	serialWork := max(t.Span-t.Parallel-serialMPI-leader.Spent[0][inOpenMP], 0)
	if t.Barriers > 0 {
		t.Team = team
	}
	// While one thread is inside MPI, those that have no work are waiting for MPI too.
	t.MPI = serialMPI + max(min(mpi, t.Parallel-work/time.Duration(team)), 0)
	t.OpenMP = max(t.Span-t.MPI-(serialWork+work)/time.Duration(min(team, max(cpus, 1))), 0)
	return t, starting
}

// isTrustworthy reports whether a process's times tell when the rank had to wait. Threads outside the team may work
// while the team is in MPI, or be in MPI while it works.
func (p record) isTrustworthy(t Times, rank Rank) bool {
	var othersMPI time.Duration
	leader := p.leader()
	for i, a := range p.threads {
		if a.Role != worker && i != leader {
			othersMPI += a.closed(p.Ended).spent(inMPI)
		}
	}
	mostOutsideMPI := (rank.Wall-t.MPI)*time.Duration(rank.CPUs) + rank.Wall/4
	othersWorked := t.Team <= 1 && p.PrimaryRan > 0 && rank.CPU-p.PrimaryRan > mostOutsideMPI
	return p.IsIncomplete == 0 && othersMPI <= t.Span/20 && !othersWorked
}
