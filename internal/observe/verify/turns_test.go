package verify

import (
	"testing"
	"time"

	"gorun/placement"
	"gorun/placement/cpuset"
)

// The kernel does not move threads between isolated CPUs, whatever their masks allow.
func TestRanksThatTheKernelLeavesOnOneCPU(t *testing.T) {
	both := cpuset.Of[cpuset.CPU](0, 1)
	for name, c := range map[string]struct {
		secondRunsOn cpuset.CPU
		otherIdles   bool
		want         bool
	}{
		"while the other idles":           {0, true, true},
		"while another job has that":      {0, false, false},
		"unless each has a CPU to itself": {1, false, false},
	} {
		ranks := []*watched{}
		for id := range placement.RankID(2) {
			want := Expectation{Rank: id, Topology: &placement.Topology{}, Mask: both}
			ranks = append(ranks, newWatched(target{Expectation: want}))
		}
		var node turns
		for at := time.Duration(0); at < 2*time.Second; at += slowPause {
			for i, last := range []cpuset.CPU{0, c.secondRunsOn} {
				thread := Thread{TID: i + 1, Mask: both, Last: last, Worked: at / 2, Runnable: true}
				process := Process{Process: withPID(i + 1), Threads: []Thread{thread}}
				ranks[i].add(Reading{At: at, Processes: []Process{process}})
			}
			node.add(ranks, func() map[cpuset.CPU]time.Duration {
				return map[cpuset.CPU]time.Duration{0: 0, 1: map[bool]time.Duration{true: at}[c.otherIdles]}
			})
		}
		if _, found := node.finding(ranks[1], "app"); found != c.want {
			t.Errorf("%s: found is %v", name, found)
		}
	}
}
