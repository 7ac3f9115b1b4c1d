package usage

import (
	"maps"
	"os"
	"runtime"
	"testing"
	"time"

	"gorun/internal/observe"
	"gorun/internal/observe/sample"
	"gorun/placement"
	"gorun/placement/cpuset"
)

func TestOnlyPrivateMemoryIsLocated(t *testing.T) {
	const numaMaps = `400000 default file=/opt/Nx=9 mapped=7 N0=7 kernelpagesize_kB=4
500000 default file=/lib/a.so anon=1 dirty=1 mapped=9 N0=9 kernelpagesize_kB=4
600000 default heap anon=3 dirty=3 N0=1 N1=2 kernelpagesize_kB=4
700000 interleave:0-1 anon=8 dirty=8 N0=4 N1=4 kernelpagesize_kB=4
800000 bind:1 file=/anon_hugepage\040(deleted) huge anon=1 dirty=1 N1=1 kernelpagesize_kB=2048
900000 default
`
	got := map[cpuset.NUMANode]int64{}
	addResident(got, numaMaps)
	if want := (map[cpuset.NUMANode]int64{0: 4 * kib, 1: 2056 * kib}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestBothLoopsTogetherTakeUnderOnePercent(t *testing.T) {
	for cost := time.Microsecond; cost < time.Minute; cost *= 3 {
		if share := 2 * cost.Seconds() / (cost + sample.UsualPause(cost)).Seconds(); share >= 0.01 {
			t.Errorf("work of %v takes %v of a core", cost, share)
		}
	}
}

func TestSuspensionIsSeenInTheRankOrInTheAgent(t *testing.T) {
	const passed = 5 * time.Second
	for _, c := range []struct {
		states     string
		late, want time.Duration
	}{
		{"T", 0, passed}, {"ST", 0, passed}, {"t", 0, 0}, {"Z", 0, 0}, {"", passed, 0},
		{"R", time.Second / 2, time.Second / 2}, {"R", time.Second / 10, 0},
	} {
		processes := make([]sample.Process, len(c.states))
		for i := range processes {
			processes[i].FirstThread.State = c.states[i]
		}
		var a account
		if a.addSuspension(processes, passed, c.late); a.Suspended != c.want {
			t.Errorf("states %q, %v late: got %v, want %v", c.states, c.late, a.Suspended, c.want)
		}
	}
}

// BenchmarkSample measures a node of 256 threads.
func BenchmarkSample(b *testing.B) {
	done := make(chan struct{})
	defer close(done)
	for range 256 {
		go func() {
			runtime.LockOSThread()
			<-done
		}()
	}
	sampler := sample.NewSampler()
	sampler.Add(sample.Root{PID: os.Getpid(), SeenAt: time.Now()})
	hooks := Watch(observe.Node{Topology: &placement.Topology{}})
	hooks.Started(observe.Task{Begun: time.Now()})
	var worked, paused time.Duration
	for b.Loop() {
		c := sample.Cost(func() { hooks.Sampled(sampler.Sample()) })
		worked, paused = worked+c, paused+sample.UsualPause(c)
	}
	b.ReportMetric(100*worked.Seconds()/(worked+paused).Seconds(), "%core")
	b.ReportMetric(paused.Seconds()/float64(b.N), "s/pause")
}
