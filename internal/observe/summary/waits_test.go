package summary

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gorun/internal/lend"
	"gorun/internal/observe/summary/waits"
	"gorun/internal/rank/program"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// timedJob has ranks that work for so many seconds in parallel regions, and spin in MPI for the rest of the span.
// The two ranks of a node are neighbours, and MPI takes 0.3 s to start.
func timedJob(span float64, work ...float64) Figures {
	f := healthy(len(work) / 2)
	f.Wall = seconds(span + 0.3)
	topology := f.Plan.Nodes[0].Topology
	topology.NUMANodes = []placement.NUMANode{{CPUs: topology.All()}}
	for rank, s := range work {
		f.threads(rank, 0, span, s)
		r := f.used(rank)
		r.Wall = f.Wall
		r.Waits = waits.Times{Span: seconds(span), MPI: seconds(span - s), Team: 2, Parallel: seconds(s)}
	}
	return f
}

func (f Figures) with(change func(f Figures, rank int), ranks ...int) Figures {
	for _, rank := range ranks {
		change(f, rank)
	}
	return f
}

func alike(n int, work float64) []float64 { return slices.Repeat([]float64{work}, n) }

func anotherProgram(f Figures, rank int) { f.Plan.Ranks[rank].App = 1 }

func untimed(f Figures, rank int) { f.used(rank).Waits = waits.Times{} }

func sleepsInMPI(f Figures, rank int) {
	work := (f.used(rank).Waits.Span - f.used(rank).Waits.MPI).Seconds()
	f.threads(rank, 0, work, work)
}

func spinsInOpenMP(f Figures, rank int) { f.used(rank).Waits.OpenMP = seconds(45) }

// lending gives a rank four threads, which wait for one another's CPUs.
func lending(f Figures, rank int) {
	f.Plan.Ranks[rank].Borrowable = f.Plan.Ranks[rank^1].Owned
	work := (f.used(rank).Waits.Span - f.used(rank).Waits.MPI).Seconds()
	f.threads(rank, 2*work, alike(4, work*0.7)...)
	f.used(rank).Waits.Team, f.used(rank).Waits.OpenMP = 4, seconds(work*0.1)
}

func TestFindingsFromWaits(t *testing.T) {
	for name, c := range map[string]struct {
		figures     Figures
		want        string // kind:ranks, and for an imbalance <slow ranks
		says, omits string
	}{
		"balanced":          {timedJob(100, 99, 97), "", "No findings.", "cannot"},
		"3:1 in a second":   {timedJob(0.7, 0.7, 0.23), "imbalance:1<0", "about 1.31 times faster", ""},
		"9:1 in a second":   {timedJob(0.7, 0.08, 0.7), "imbalance:0<1", "slow rank 1 spent 0.7 s", ""},
		"3:1 in an instant": {timedJob(0.1, 0.1, 0.03), "", "too short", ""},
		"one slow in 128":   {timedJob(100, append(alike(127, 80), 100)...), "imbalance:0-126<127", "1.25 times", ""},
		"much MPI for all":  {timedJob(100, 40, 42), "mpi-time:0-1", "58-60% of the time in MPI", ""},
		"the slowest's time in MPI stays": {
			timedJob(100, 60, 20), "imbalance:1<0 mpi-time:0-1", "about 1.25 times", ""},
		"a manager among many": {timedJob(100, append(alike(15, 99), 0)...).with(sleepsInMPI, 15), "", "", ""},
		"a manager of one":     {timedJob(100, 0, 99), "imbalance:0<1", "", ""},
		"asleep in MPI": {
			timedJob(100, 99, 20).with(sleepsInMPI, 1), "idle-cores:1 imbalance:1<0", "slept in MPI", "files"},
		"all asleep in MPI":     {timedJob(100, 20, 20).with(sleepsInMPI, 0, 1), "mpi-time:0-1", "", ""},
		"two balanced programs": {timedJob(100, 99, 99, 70, 70).with(anotherProgram, 2, 3), "", "", ""},
		"imbalance in the quicker program": {
			timedJob(100, 99, 99, 90, 30).with(anotherProgram, 2, 3), "", "", ""},
		"imbalance in the slower program": {
			timedJob(100, 99, 33, 80, 80).with(anotherProgram, 2, 3), "imbalance:1<0", "1.23 times", ""},
		"a program that waits for another": {
			timedJob(100, 99, 99, 10, 10).with(anotherProgram, 2, 3), "mpi-time:2-3", "another of the job's", ""},
		"another job on one rank": {timedJob(100, 99, 50).with(func(f Figures, rank int) {
			f.threads(rank, 49, 50, 99)
		}, 0), "", "", ""},
		"another job on all ranks": {timedJob(100, 60, 60).with(func(f Figures, rank int) {
			f.threads(rank, 40, 60, 60)
		}, 0, 1), "", "Other processes", ""},
		"an early crash": {timedJob(1, 1, 0.3).with(func(f Figures, rank int) {
			f.used(rank).Wall, f.Statuses[1] = seconds(0.9), 139
		}, 1), "", "", ""},
		"a sleep of its own": {timedJob(100, 99, 99).with(func(f Figures, rank int) { f.threads(rank, 0, 1) }, 1),
			"idle-cores:1 imbalance:1<0", ". is work that left CPUs idle", ""},
		"no MPI":             {timedJob(100, 100, 100), "", "No findings.", "cannot"},
		"spinning in OpenMP": {timedJob(100, 99, 99).with(spinsInOpenMP, 0, 1), "openmp-waiting:0-1", "45%", ""},
		"asleep in OpenMP": {timedJob(100, 99, 99).with(spinsInOpenMP, 0, 1).with(func(f Figures, rank int) {
			f.threads(rank, 0, 99, 9)
		}, 0, 1), "idle-cores:0-1", "", ""},
		"a team that waits for a preempted thread": {
			timedJob(100, 99, 99).with(spinsInOpenMP, 0).with(func(f Figures, rank int) {
				f.threads(rank, 50, 99, 50)
			}, 0), "", "", ""},
		"unknown": {healthy(1), "", "but gorun cannot judge the balance", "No findings"},
		"partly unknown": {
			timedJob(100, 99, 99).with(untimed, 1), "", "the waits of rank 1,", "No findings."},
		"unknown, but uneven": {healthy(1).with(func(f Figures, rank int) { f.threads(rank, 0, 65, 65) }, 1),
			"imbalance:1<0", "", "cannot judge"},
		"suspended": {timedJob(100, 99, 99).with(untimed, 0, 1).with(func(f Figures, rank int) {
			f.threads(rank, 0, 30, 30)
			f.used(rank).Suspended = seconds(70)
		}, 0, 1), "", "ranks 0-1 include about 70.0 s of suspension", "No findings"},
		"one rank suspended": {timedJob(100, 99, 30).with(untimed, 0).with(func(f Figures, rank int) {
			f.threads(rank, 0, 30, 30)
			f.used(rank).Suspended = seconds(70)
		}, 0), "", "suspension", ""},
		"lending on a busy machine": {
			timedJob(100, 99, 99).with(lending, 0, 1).with(spinsInOpenMP, 0, 1).with(func(f Figures, rank int) {
				f.threads(rank, 300, 17, 17, 17, 17)
			}, 0, 1), "", "", ""},
		"lending to a team that only waits": {
			timedJob(100, 99, 20).with(lending, 0, 1).with(spinsInOpenMP, 0), "openmp-waiting:0", "without --lend", ""},
		"a neighbour that waits for another program": {
			timedJob(100, 99, 10).with(anotherProgram, 1), "mpi-time:1", "Or add --lend", ""},
		"lending in one group":   {timedJob(100, 99, 20).with(lending, 0, 1), "", "Under --lend", "Other processes"},
		"lending in even groups": {timedJob(100, 99, 20, 40, 97).with(lending, 0, 1, 2, 3), "", "", ""},
		"lending in uneven groups": {
			timedJob(100, 99, 60, 20, 30).with(lending, 0, 1, 2, 3), "imbalance:2-3<0", "", "add --lend"},
	} {
		var found []string
		for _, f := range Of(c.figures).findings {
			found = append(found, strings.TrimSuffix(string(f.kind)+":"+ranges(f.ranks)+"<"+ranges(f.slow), "<"))
		}
		said := strings.Join(strings.Fields(text(t, c.figures)), " ")
		if got := strings.Join(found, " "); got != c.want || !strings.Contains(said, c.says) ||
			c.omits != "" && strings.Contains(said, c.omits) {
			t.Errorf("%s: got %q, want %q with %q and without %q\n%s",
				name, got, c.want, c.says, c.omits, text(t, c.figures))
		}
	}
}

func TestLendingIsSuggestedWhereItPays(t *testing.T) {
	with := func(change func(*waits.Times)) Figures {
		return timedJob(99, 99, 33).with(func(f Figures, rank int) { change(&f.used(rank).Waits) }, 0, 1)
	}
	running := func(p program.Program) Figures {
		f := timedJob(99, 99, 33)
		f.Programs = []program.Program{p}
		return f
	}
	for name, c := range map[string]struct {
		figures Figures
		want    string // "" for no suggestion
	}{
		"3:1":                {timedJob(99, 99, 33), "up to 1.50 times"},
		"9:1":                {timedJob(99, 99, 11), "up to 1.80 times"},
		"at most twice":      {timedJob(99, append(alike(15, 0), 99)...), "up to 1.99 times"},
		"teams of one":       {with(func(w *waits.Times) { w.Team = 1 }), "up to 1.50 times"},
		"half serial":        {with(func(w *waits.Times) { w.Parallel /= 2 }), "up to 1.20 times"},
		"mostly serial":      {with(func(w *waits.Times) { w.Parallel /= 4 }), ""},
		"no OpenMP":          {with(func(w *waits.Times) { w.Team = 0 }), ""},
		"short loops":        {with(func(w *waits.Times) { w.Barriers = 2e6 }), ""},
		"no neighbour waits": {timedJob(99, 99, 99, 11, 11), ""},
		"a small neighbour": {timedJob(99, 99, 11).with(func(f Figures, rank int) {
			f.Plan.Ranks[rank].Owned = cpuset.Of[cpuset.CPU](4, 5)
		}, 1), "up to 1.42 times"},
		"a fixed team":      {running(program.Program{Env: []string{"OMP_NUM_THREADS=2"}}), "unset OMP_NUM_THREADS"},
		"asked for in vain": {running(program.Program{Lend: true}), ""},
	} {
		if len(lend.Groups(c.figures.Plan)) == 0 {
			t.Fatalf("%s: the plan has no groups", name)
		}
		remedy := Of(c.figures).findings[0].remedy
		if !strings.Contains(remedy, c.want) || strings.Contains(remedy, "--lend") != (c.want != "") {
			t.Errorf("%s: want %q in %q", name, c.want, remedy)
		}
	}
}

func TestRowsFoldOnTheSharesOfTime(t *testing.T) {
	figures := timedJob(100, 100, 30, 100, 100, 100, 100).with(spinsInOpenMP, 2).with(untimed, 4)
	figures.threads(1, 0, 100, 100)
	figures.threads(3, 0, 100)
	const want = `gorun: summary: 6 ranks on 3 nodes, 100.3 s
RANKS  CPUS  BUSY  PREEMPTED  PEAK MEMORY  WORK  MPI  OPENMP
0,5       2  100%         0%      1.0 GiB  100%   0%      0%  ##################
1         2  100%         0%      1.0 GiB   30%  70%      0%  #####=============
2         2  100%         0%      1.0 GiB   55%   0%     45%  ##########~~~~~~~~
3         2   50%         0%      1.0 GiB  100%   0%      0%  #########.........
4         2  100%         0%      1.0 GiB     ?    ?       ?  ##################
# is work, = is MPI and ~ is OpenMP's waiting; . is work that left CPUs idle.
In a row with ?, # is busy and . is idle. MPI's busy waiting counts as busy.
`
	if got := text(t, figures); !strings.HasPrefix(got, want) {
		t.Errorf("got\n%s", got)
	}
}

func TestAnyTimedRanksFitEightyColumns(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	figures := timedJob(100, alike(10000, 1)...)
	for rank := range 10000 {
		figures.threads(rank, 900*random.Float64(), 400*random.Float64())
		r := figures.used(rank)
		r.PeakMemory = 1 << random.IntN(40)
		r.Waits.MPI, r.Waits.OpenMP = seconds(110*random.Float64()), seconds(100*random.Float64())
	}
	got := text(t, figures)
	for line := range strings.Lines(got) {
		if len(line) > 81 {
			t.Fatalf("more than 80 columns:\n%s", got)
		}
	}
}

func TestJSONHasTheSharesOrNull(t *testing.T) {
	figures := timedJob(100, 100, 25, 100, 100).with(spinsInOpenMP, 0).with(untimed, 3)
	var out strings.Builder
	if err := Of(figures).WriteJSON(&out); err != nil || !json.Valid([]byte(out.String())) {
		t.Fatal(err, out.String())
	}
	got := strings.Join(strings.Fields(out.String()), "")
	for _, want := range []string{
		`"work":0.55,"mpi":0,"openmp":0.45`, `"work":0.25,"mpi":0.75,"openmp":0`,
		`"work":null,"mpi":null,"openmp":null`, `"imbalance","ranks":"1","slow_ranks":"0,2","speedup":1.332`,
		`"openmp-waiting","ranks":"0","message"`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %s in %s", want, got)
		}
	}
}
