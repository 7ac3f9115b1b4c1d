package waits

import (
	"testing"
	"time"
)

const s = time.Second

func thread(r role, work, mpi time.Duration) (a account) {
	a.Role, a.Spent[0][atWork], a.Spent[0][inMPI] = r, work, mpi
	return a
}

// withRegions adds a thread's time in the parallel regions that it has started.
func (a account) withRegions(work, openMP, mpi time.Duration) account {
	a.Spent[1] = [activities]time.Duration{atWork: work, inOpenMP: openMP, inMPI: mpi}
	a.BarrierParts = barrierParts
	return a
}

func process(begun, ended time.Duration, threads ...account) record {
	return record{header{Begun: begun, Ended: ended}, threads}
}

func TestARanksTimeIsDivided(t *testing.T) {
	starter := thread(primary, 5*s, 3*s)
	starter.Spent[0][startingMPI] = 2 * s
	stuck := account{Role: primary, Activity: inMPI, Since: 104 * s}
	whole := func(threads ...account) []record { return []record{process(100*s, 110*s, threads...)} }
	for name, c := range map[string]struct {
		records  []record
		lacksMPI bool
		want     Times
	}{
		"no calls seen":  {},
		"no MPI at all":  {lacksMPI: true, want: Times{Span: 10 * s}},
		"a static MPI":   {records: whole(thread(other, 0, 0).withRegions(9*s, s, 0))},
		"a slow start":   {records: whole(starter), want: Times{Span: 8 * s, MPI: 3 * s}},
		"killed in wait": {records: []record{process(100*s, 0, stuck)}, want: Times{Span: 10 * s, MPI: 6 * s}},
		"the team waits for its primary thread's MPI": {
			records: whole(thread(primary, 2*s, 4*s).withRegions(3*s, s, 0), thread(worker, 3*s, 0)),
			want:    Times{Span: 10 * s, MPI: 4 * s, OpenMP: 2 * s, Team: 2, Parallel: 4 * s, Barriers: 1},
		},
		"the team works on meanwhile": {
			records: whole(thread(primary, 0, 0).withRegions(3*s, s, 6*s), thread(worker, 9*s, 0)),
			want:    Times{Span: 10 * s, MPI: 4 * s, Team: 2, Parallel: 10 * s, Barriers: 1},
		},
		"four threads take turns on two CPUs": {
			records: whole(thread(primary, 0, 0).withRegions(5*s, 5*s, 0),
				thread(worker, 5*s, 0), thread(worker, 5*s, 0), thread(worker, 5*s, 0)),
			want: Times{Span: 10 * s, Team: 4, Parallel: 10 * s, Barriers: 1},
		},
		"a second thread leads the team": {
			records: whole(thread(primary, 10*s, 0), thread(other, 0, 0).withRegions(10*s, 0, 0), thread(worker, 0, 0)),
			want:    Times{Span: 10 * s, OpenMP: 5 * s, Team: 2, Parallel: 10 * s, Barriers: 1},
		},
		"a thread of its own for MPI": {records: whole(thread(primary, 10*s, 0), thread(other, s, 9*s))},
		"two programs in turn, and a helper": {
			records: []record{
				process(100*s, 104*s, thread(primary, 3*s, s)), process(100*s, 110*s, thread(other, 10*s, 0)),
				process(105*s, 110*s, thread(primary, 3*s, 2*s)),
			},
			want: Times{Span: 10 * s, MPI: 3 * s},
		},
		"two programs at once": {records: append(whole(starter), whole(starter)...)},
		"too many threads":     {records: []record{{header{Begun: 100 * s, IsIncomplete: 1}, []account{starter}}}},
		"another thread works during MPI": {
			records: []record{{header{Begun: 100 * s, PrimaryRan: s}, []account{thread(primary, 0, 10*s)}}},
		},
		"both threads are in MPI at once": {
			records: whole(thread(primary, 7*s, 0).withRegions(0, 0, 3*s), thread(worker, 0, 3*s)),
			want:    Times{Span: 10 * s, MPI: 3 * s, OpenMP: 7 * s / 2, Team: 2, Parallel: 3 * s, Barriers: 1},
		},
	} {
		rank := Rank{Wall: 10 * s, CPU: 10 * s, CPUs: 2, LacksMPI: c.lacksMPI}
		if got := divide(c.records, rank, 110*s); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
