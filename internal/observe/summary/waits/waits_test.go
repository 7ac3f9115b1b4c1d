package waits

import (
	"testing"
	"time"
)

const s = time.Second

func thread(r role, work, openMP, mpi time.Duration) account {
	a := account{Role: r, Spent: [activities]time.Duration{atWork: work, inOpenMP: openMP, inMPI: mpi}}
	if openMP > 0 {
		a.Barriers = 1
	}
	return a
}

func process(begun, ended time.Duration, threads ...account) record {
	return record{header{Begun: begun, Ended: ended}, threads}
}

func TestARanksTimeIsDivided(t *testing.T) {
	starter := thread(primary, 5*s, 0, 3*s)
	starter.Spent[startingMPI] = 2 * s
	stuck := account{Role: primary, Activity: inMPI, Since: 104 * s}
	whole := func(threads ...account) []record { return []record{process(100*s, 110*s, threads...)} }
	for name, c := range map[string]struct {
		records  []record
		lacksMPI bool
		want     Times
	}{
		"no calls seen":  {},
		"no MPI at all":  {lacksMPI: true, want: Times{Span: 10 * s}},
		"a static MPI":   {records: whole(thread(other, 9*s, s, 0))},
		"a slow start":   {records: whole(starter), want: Times{Span: 8 * s, MPI: 3 * s}},
		"killed in wait": {records: []record{process(100*s, 0, stuck)}, want: Times{Span: 10 * s, MPI: 6 * s}},
		"the team waits for its primary thread's MPI": {
			records: whole(thread(primary, 5*s, s, 4*s), thread(worker, 3*s, 0, 0)),
			want:    Times{Span: 10 * s, MPI: 4 * s, OpenMP: 2 * s, Team: 2, Barriers: 1},
		},
		"the team works on meanwhile": {
			records: whole(thread(primary, 3*s, s, 6*s), thread(worker, 9*s, 0, 0)),
			want:    Times{Span: 10 * s, MPI: 4 * s, Team: 2, Barriers: 1},
		},
		"four threads take turns on two CPUs": {
			records: whole(thread(primary, 5*s, 5*s, 0),
				thread(worker, 5*s, 0, 0), thread(worker, 5*s, 0, 0), thread(worker, 5*s, 0, 0)),
			want: Times{Span: 10 * s, Team: 4, Barriers: 1},
		},
		"a thread of its own for MPI": {records: whole(thread(primary, 10*s, 0, 0), thread(other, s, 0, 9*s))},
		"two programs in turn, and a helper": {
			records: []record{
				process(100*s, 104*s, thread(primary, 3*s, 0, s)), process(100*s, 110*s, thread(other, s, 9*s, 0)),
				process(105*s, 110*s, thread(primary, 3*s, 0, 2*s)),
			},
			want: Times{Span: 10 * s, MPI: 3 * s},
		},
		"two programs at once": {records: append(whole(starter), whole(starter)...)},
		"too many threads":     {records: whole(append(make([]account, threads-1), starter)...)},
	} {
		if got := divide(c.records, Rank{Wall: 10 * s, CPUs: 2, LacksMPI: c.lacksMPI}, 110*s); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
