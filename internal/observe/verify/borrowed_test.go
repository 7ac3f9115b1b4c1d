package verify

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"gorun/internal/lists"
	"gorun/internal/testutil/testmachine"
	"gorun/placement/cpuset"
)

// judgeLending samples a busy rank that owns the CPUs 0 and 1, and may borrow 2 to 5. Each sample shows one of the
// states, which list the masks of its four threads.
func judgeLending(states ...string) RankReport {
	cpus, random := testmachine.CPUs, rand.New(rand.NewPCG(1, 0))
	checker := NewChecker(Expectation{
		Topology: testmachine.Server(1, 8, 1).Topology, Mask: cpus("0-1"), Owned: cpus("0-1"), Borrowable: cpus("2-5"),
		Places: lists.Map([]string{"0", "1", "0", "1"}, cpus),
	})
	for at := time.Duration(0); at < 2*time.Second; at += quickPause {
		process := Process{Process: withPID(1), OpenMP: OpenMP{Active: true, Own: true, Preloaded: true, HasTeam: true}}
		for i, mask := range lists.Map(strings.Fields(states[random.IntN(len(states))]), cpus) {
			last := slices.Collect(mask.All())[0]
			process.Threads = append(process.Threads, Thread{i + 1, mask, last, at / 2, true, false})
		}
		checker.Add(Reading{At: at, Processes: []Process{process}})
	}
	return checker.Report()
}

func TestThreadsOnBorrowedCoresAreInPlace(t *testing.T) {
	for states, borrowed := range map[string]string{
		"0 1 0 1": "", "0 1 2 3": "2-3", "0 1 0 1;0 1 2 3;0 1 4 5;0 1 2 1;0 1 0 3": "2-5",
		"0 1 0 1;0 3 2 1": "2-3", // either thread of a place may be the one that moves
	} {
		report := judgeLending(strings.Split(states, ";")...)
		homes := lists.Map(report.Busy(), func(t ThreadReport) cpuset.CPUs { return t.CPUs })
		if report.Verdict != OK || report.Borrowed.String() != borrowed ||
			!slices.Equal(homes, lists.Map([]string{"0", "1", "0", "1"}, testmachine.CPUs)) {
			t.Errorf("%s: got %+v", states, report)
		}
		if line := (Report{report}).Lines()[0]; strings.HasSuffix(line, "; rank 0 borrowed cores") != (borrowed != "") {
			t.Errorf("%s: got %q", states, line)
		}
	}
}

func TestLendingHidesNoFault(t *testing.T) {
	for state, want := range map[string]Kind{
		"0 1 2 6":         OutsideMask, // beyond the group
		"0 1 2-3 2-3":     OutsideMask, // on more than one of the neighbours' places
		"0 1 0 1-2":       OutsideMask,
		"2 1 0 1":         OutsideMask, // the main thread
		"0-1 0-1 0-1 0-1": Floating,
		"0 0 0 0":         SharedPlace,
	} {
		if got := judgeLending(state).Findings; len(got) != 1 || got[0].Kind != want {
			t.Errorf("%s: got %v, want %s", state, got, want)
		}
	}
}
