package verify

import (
	"os"
	"runtime"
	"testing"
	"time"

	"gorun/internal/observe"
	"gorun/internal/observe/sample"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// BenchmarkSampling watches 256 threads, and reports the share of one core that this takes in the long run.
func BenchmarkSampling(b *testing.B) {
	done := make(chan struct{})
	defer close(done)
	for range 256 {
		go func() {
			runtime.LockOSThread()
			<-done
		}()
	}
	all := make([]cpuset.CPU, runtime.NumCPU())
	for i := range all {
		all[i] = cpuset.CPU(i)
	}
	mask := cpuset.Of(all...)
	sampler := sample.NewSampler()
	sampler.Add(sample.Root{PID: os.Getpid(), SeenAt: time.Now()})
	hooks := Watch(observe.Node{Topology: &placement.Topology{HWThreads: all, Cores: []cpuset.CPUs{mask}}})
	var task observe.Task
	task.Mask, task.Owned = mask, mask
	hooks.Started(task)
	var pace pacer
	var worked, paused time.Duration
	for b.Loop() {
		cost := sample.Cost(func() { hooks.Sampled(sampler.Sample()) })
		worked, paused = worked+cost, paused+pace.pause(cost, unseen) // never settling is the worst case
	}
	b.ReportMetric(100*worked.Seconds()/(worked+paused).Seconds(), "%core")
}

func TestPacerKeepsSamplingUnderOnePercent(t *testing.T) {
	for _, cost := range []time.Duration{50 * time.Microsecond, time.Millisecond, 40 * time.Millisecond} {
		pace, paused := pacer{credit: maxCredit}, time.Duration(0)
		const rounds = 1000
		for range rounds {
			paused += pace.pause(cost, unseen)
		}
		if worked := rounds * cost; 100*worked >= paused {
			t.Errorf("samples of %v work for %v and pause for %v", cost, worked, paused)
		}
	}
}

func TestWaitingForAWrapperLeavesCreditForTheProgram(t *testing.T) {
	const cost = 10 * time.Millisecond // a large node
	pace := pacer{credit: maxCredit, allowance: startAllowance}
	for waited := time.Duration(0); waited < 20*time.Second; {
		waited += pace.pause(cost, unseen)
	}
	for range stableSamples {
		if pause := pace.pause(cost, undecided); pause > stableTime {
			t.Fatalf("the program has started, and the pause is %v", pause)
		}
	}
	for range startAllowance + maxCredit/quickPrice {
		pace.pause(cost, unseen)
	}
	if pace.allowance != 0 {
		t.Errorf("a program that never shows leaves an allowance of %d", pace.allowance)
	}
}
