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
	Parallel time.Duration
	Barriers int64
}

// A Rank is what else is known of the rank that has written some records.
type Rank struct {
	Begun time.Time
	Wall  time.Duration
	// CPUs is how many of its threads can run at once.
	CPUs int
	// LacksMPI says that the rank is known not to have started MPI.
	LacksMPI bool
}

// Times returns the rank's times so far.
func (r *Records) Times(rank Rank) Times {
	return divide(r.read(), rank, now()-time.Since(rank.Begun)+rank.Wall)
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
	for _, p := range records {
		p.Ended = cmp.Or(p.Ended, end)
		times, starting, known := p.divide(rank.CPUs)
		// Processes that run side by side share the rank's cores in ways that the records do not show.
		if lives += p.Ended - p.Begun; !known || lives > rank.Wall+rank.Wall/20 {
			return Times{}
		}
		sum.Span -= starting
		sum.MPI += times.MPI
		sum.OpenMP += times.OpenMP
		sum.Team = max(sum.Team, times.Team)
		sum.Parallel += times.Parallel
		sum.Barriers += times.Barriers
	}
	sum.Span = max(sum.Span, sum.MPI+sum.OpenMP)
	return sum
}

func (a account) isPrimary() bool { return a.Role == primary }

// spent returns the thread's time in an activity, which it may still have been in at the end.
func (a account) spent(in activity, end instant) time.Duration {
	if a.Activity == in && a.Since > 0 {
		return a.Spent[in] + max(end-a.Since, 0)
	}
	return a.Spent[in]
}

// divide returns one process's times, and how long MPI took to start.
func (p record) divide(cpus int) (t Times, starting time.Duration, known bool) {
	if len(p.threads) == 0 || len(p.threads) == threads {
		return t, 0, len(p.threads) == 0
	}
	first := max(slices.IndexFunc(p.threads, account.isPrimary), 0)
	leader := p.threads[first]
	starting = leader.spent(startingMPI, p.Ended)
	t.Span = p.Ended - p.Begun - starting
	mpi := leader.spent(inMPI, p.Ended)
	work, team := t.Span-mpi-leader.spent(inOpenMP, p.Ended), 1
	var othersMPI time.Duration
	for i, a := range p.threads {
		if a.Role == worker {
			work, mpi, team = work+a.spent(atWork, p.Ended), mpi+a.spent(inMPI, p.Ended), team+1
			continue
		}
		t.Parallel, t.Barriers = max(t.Parallel, a.InRegions), max(t.Barriers, a.Barriers)
		if i != first {
			othersMPI += a.spent(inMPI, p.Ended)
		}
	}
	// Nothing shows whether the rank had to wait while a thread outside its team was inside MPI.
	if othersMPI > t.Span/20 {
		return t, 0, false
	}
	if t.Barriers > 0 {
		t.Team = team
	}
	// While one thread is inside MPI, those that have no work are waiting for MPI too.
	t.MPI = max(min(mpi, t.Span-work/time.Duration(team)), 0)
	t.OpenMP = max(t.Span-t.MPI-work/time.Duration(min(team, max(cpus, 1))), 0)
	return t, starting, true
}
