package summary

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"gorun/internal/observe/summary/usage"
	"gorun/placement"
	"gorun/placement/cpuset"
)

const gib = 1 << 30

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// healthy is a job of 100 s on nodes with two ranks. Each owns a NUMA node of two cores with SMT, and keeps both busy.
func healthy(nodes int) Figures {
	cores := []cpuset.CPUs{
		cpuset.Of[cpuset.CPU](0, 1), cpuset.Of[cpuset.CPU](2, 3),
		cpuset.Of[cpuset.CPU](4, 5), cpuset.Of[cpuset.CPU](6, 7),
	}
	halves := []cpuset.CPUs{cpuset.Join(cores[:2]...), cpuset.Join(cores[2:]...)}
	topology := &placement.Topology{
		HWThreads: []cpuset.CPU{0, 1, 2, 3, 4, 5, 6, 7}, Cores: cores,
		NUMANodes: []placement.NUMANode{{ID: 0, CPUs: halves[0]}, {ID: 1, CPUs: halves[1]}, {ID: 2}},
	}
	f := Figures{
		Plan: &placement.Plan{}, Wall: seconds(100),
		Nodes: map[placement.NodeID]usage.Node{}, Statuses: map[placement.RankID]int{},
	}
	for node := range placement.NodeID(nodes) {
		f.Plan.Nodes = append(f.Plan.Nodes, placement.PlannedNode{Node: placement.Node{Name: "n", Topology: topology}})
		used := usage.Node{Sampled: f.Wall, PeakMemory: 2 * gib, MemoryLimit: 8 * gib}
		for i, half := range halves {
			id := placement.RankID(len(f.Plan.Ranks))
			f.Plan.Ranks = append(f.Plan.Ranks,
				placement.Rank{ID: id, Node: node, Mask: half, Owned: half, Unit: placement.Core})
			f.Statuses[id] = 0
			used.Ranks = append(used.Ranks, usage.RankUsage{
				ID: id, Wall: f.Wall, PeakMemory: gib, Resident: map[cpuset.NUMANode]int64{cpuset.NUMANode(i): gib},
			})
		}
		f.Nodes[node] = used
	}
	for id := range f.Plan.Ranks {
		f.threads(id, 0, 99, 99)
	}
	return f
}

func (f Figures) used(rank int) *usage.RankUsage {
	return &f.Nodes[placement.NodeID(rank/2)].Ranks[rank%2]
}

// threads gives a rank threads that have its whole mask, and ran for so many seconds.
func (f Figures) threads(rank int, waited float64, ran ...float64) {
	r := f.used(rank)
	r.CPU, r.Busiest = 0, 0
	for _, s := range ran {
		r.CPU, r.Busiest = r.CPU+seconds(s), max(r.Busiest, seconds(s))
	}
	r.Loads = []usage.Load{{Mask: f.Plan.Ranks[rank].Mask, Ran: r.CPU, Waited: seconds(waited)}}
}

func TestFindings(t *testing.T) {
	for name, c := range map[string]struct {
		change func(Figures)
		want   string
	}{
		"healthy":         {func(Figures) {}, ""},
		"one thread each": {func(f Figures) { f.threads(0, 0, 99); f.threads(1, 0, 99) }, "idle-cores:0-1"},
		"too short to judge": {func(f Figures) {
			for rank := range 2 {
				f.threads(rank, 0, 0.1)
				f.used(rank).Wall = time.Second
			}
		}, ""},
		"the GPU works": {func(f Figures) {
			for rank := range 2 {
				f.threads(rank, 0, 5)
				f.Plan.Ranks[rank].GPUs = cpuset.Of[cpuset.GPU](0)
			}
		}, ""},
		"less work":       {func(f Figures) { f.threads(1, 0, 65, 65) }, "imbalance:1"},
		"another program": {func(f Figures) { f.threads(1, 0, 65, 65); f.Plan.Ranks[1].App = 1 }, ""},
		"an early end":    {func(f Figures) { f.threads(1, 0, 9, 9); f.used(1).Wall = seconds(9) }, "imbalance:1"},
		"an early crash": {func(f Figures) {
			f.threads(1, 0, 9, 9)
			f.used(1).Wall, f.Statuses[1] = seconds(9), 139
		}, ""},
		"fewer cores, all busy": {func(f Figures) {
			f.Plan.Ranks[1].Owned = cpuset.Of[cpuset.CPU](4, 5)
			f.threads(1, 0, 99)
		}, ""},
		"another job on one core, for which all sleep": {func(f Figures) {
			f.threads(0, 75, 25, 25)
			f.threads(1, 0, 25, 25)
		}, ""},
		"another job on one rank, for which the other spins": {func(f Figures) { f.threads(0, 150, 25, 25) }, ""},
		"more threads than CPUs": {func(f Figures) {
			f.threads(0, 200, 66, 66, 66, 66, 66, 66)
			f.threads(1, 0, 99, 99, 99, 99)
		}, "preempted:0"},
		"two threads on one CPU": {func(f Figures) {
			f.threads(0, 99, 50, 50)
			f.used(0).Loads[0].Mask = cpuset.Of[cpuset.CPU](0)
		}, "preempted:0"},
		"nearly full": {func(f Figures) {
			node := f.Nodes[0]
			node.PeakMemory = 7 * gib
			f.Nodes[0] = node
		}, "memory-limit:0-1"},
		"remote memory":       {func(f Figures) { f.used(1).Resident[0] = gib }, "remote-memory:1"},
		"memory with no CPUs": {func(f Figures) { f.used(1).Resident[2] = gib }, ""},
		"remote memory by request": {func(f Figures) {
			f.used(1).Resident[0] = gib
			f.Plan.Ranks[1].Memory.Nodes = cpuset.Of[cpuset.NUMANode](0)
		}, ""},
		"nothing heard": {func(f Figures) { clear(f.Nodes) }, ""},
	} {
		figures := healthy(1)
		c.change(figures)
		var found []string
		for _, f := range Of(figures).findings {
			found = append(found, string(f.kind)+":"+ranges(f.ranks))
		}
		if got := strings.Join(found, " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestBusyCountsCoresOrAPartOfAnUnboundMask(t *testing.T) {
	figures := healthy(1)
	wantBusy := func(want float64) {
		t.Helper()
		if got := Of(figures).ranks[0].busy(); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	figures.threads(0, 0, 50)
	wantBusy(0.25)
	for i := range figures.Plan.Ranks {
		figures.Plan.Ranks[i].Mask, figures.Plan.Ranks[i].Owned = figures.Plan.Nodes[0].Topology.All(), cpuset.CPUs{}
	}
	wantBusy(0.25)
	figures.Plan.Nodes[0].CPUQuota = 1
	wantBusy(1)
}

func text(t *testing.T, figures Figures) string {
	t.Helper()
	var out strings.Builder
	if err := Of(figures).WriteText(&out, false); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTheOddRankHasARowOfItsOwn(t *testing.T) {
	figures := healthy(500)
	figures.threads(17, 0, 20, 20)
	figures.used(600).PeakMemory = 3 * gib
	const want = `gorun: summary: 1000 ranks on 500 nodes, 100.0 s
RANKS            COUNT  CPUS  BUSY  PREEMPTED  PEAK MEMORY
0-16,18-599,...    998     2   99%         0%      1.0 GiB  ####################
17                   1     2   20%         0%      1.0 GiB  ####................
600                  1     2   99%         0%      3.0 GiB  ####################
`
	if got := text(t, figures); !strings.HasPrefix(got, want) {
		t.Errorf("got\n%s", got)
	}
}

func TestAnyThousandRanksFitAScreen(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5 {
		figures := healthy(500)
		for rank := range 1000 {
			figures.threads(rank, 0, 100*random.Float64(), 100*random.Float64())
			figures.used(rank).PeakMemory = 1 << random.IntN(40)
		}
		got := text(t, figures)
		for line := range strings.Lines(got) {
			if len(line) > 81 || strings.Count(got, "\n") > 24 {
				t.Fatalf("more than 80 by 24:\n%s", got)
			}
		}
	}
}
