package verify

import (
	"math/rand/v2"
	"testing"
	"time"

	"gorun/internal/observe/sample"
	"gorun/internal/sys/procfs"
	"gorun/placement"
	"gorun/placement/cpuset"
)

func withPID(pid int) sample.Process { return sample.Process{Identity: sample.Identity{PID: pid}} }

func TestARankThatEndsWithAThreadOutsideItsMask(t *testing.T) {
	home, away := cpuset.Of[cpuset.CPU](1), cpuset.Of[cpuset.CPU](0)
	for name, c := range map[string]struct {
		lasts       time.Duration
		busy        float64 // the share of its time that the stray thread works
		otherThread cpuset.CPUs
		want        Verdict
	}{
		"briefly":           {250 * time.Millisecond, 0, home, NotObserved},
		"for long":          {time.Second, 0, home, Misplaced},
		"at work":           {250 * time.Millisecond, 1, home, Misplaced},
		"at work in bursts": {150 * time.Millisecond, 0.25, home, Misplaced},
		"the whole process": {250 * time.Millisecond, 0, away, Misplaced},
	} {
		checker := NewChecker(Expectation{Topology: &placement.Topology{}, Mask: home})
		for at := time.Duration(0); at < c.lasts; at += quickPause {
			stray := Thread{TID: 1, Mask: away, Asleep: true}
			if c.busy > 0 {
				stray = Thread{TID: 1, Mask: away, Runnable: true, Worked: time.Duration(float64(at) * c.busy)}
			}
			threads := []Thread{stray, {TID: 2, Mask: c.otherThread, Asleep: true}}
			checker.Add(Reading{At: at, Processes: []Process{{Process: withPID(1), Threads: threads}}})
		}
		checker.dropIfBrief()
		if got := checker.Report().Verdict; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestASleeperThatWorksAtHomeBetweenSamplesIsInPlace(t *testing.T) {
	home, away := cpuset.Of[cpuset.CPU](1), cpuset.Of[cpuset.CPU](0)
	checker := NewChecker(Expectation{Topology: &placement.Topology{}, Mask: home})
	for at := time.Duration(0); at < 4*time.Second; at += quickPause {
		thread := Thread{TID: 1, Mask: away, Asleep: true, Worked: at / 8}
		if at > 3*time.Second {
			thread.Mask = home
		}
		checker.Add(Reading{At: at, Processes: []Process{{Process: withPID(1), Threads: []Thread{thread}}}})
	}
	if got := checker.Report().Verdict; got != OK {
		t.Errorf("got %q", got)
	}
}

func TestARankThatOutlivesAStrayThreadIsJudgedByWhatFollows(t *testing.T) {
	home, away := cpuset.Of[cpuset.CPU](1), cpuset.Of[cpuset.CPU](0)
	checker := NewChecker(Expectation{Topology: &placement.Topology{}, Mask: home})
	for at := time.Duration(0); at < time.Second; at += quickPause {
		threads := []Thread{{TID: 1, Mask: home, Asleep: true}}
		if at < 250*time.Millisecond {
			threads = append(threads, Thread{TID: 2, Mask: away, Asleep: true})
		}
		checker.Add(Reading{At: at, Processes: []Process{{Process: withPID(1), Threads: threads}}})
	}
	checker.dropIfBrief()
	if got := checker.Report().Verdict; got != OK {
		t.Errorf("got %q", got)
	}
}

// A stay is a time that a thread spends on one mask, and how much of it the thread works.
type stay struct {
	mask         cpuset.CPUs
	lasts, works time.Duration
}

// judgeStays samples a thread at uneven pauses, as on a loaded node, and finds it awake at random.
func judgeStays(random *rand.Rand, home cpuset.CPUs, stays []stay) Verdict {
	checker := NewChecker(Expectation{Topology: &placement.Topology{}, Mask: home})
	pause := func() time.Duration { return quickPause + time.Duration(random.Int64N(int64(quickPause))) }
	at, begun, worked := pause()-quickPause, time.Duration(0), time.Duration(0)
	for _, s := range stays {
		for ; at < begun+s.lasts; at += pause() {
			awake := s.works == s.lasts || random.IntN(2) == 0
			soFar := worked + time.Duration(float64(at-begun)*s.works.Seconds()/s.lasts.Seconds())
			thread := Thread{TID: 1, Mask: s.mask, Worked: soFar.Truncate(procfs.Tick), Runnable: awake, Asleep: !awake}
			checker.Add(Reading{At: at, Processes: []Process{{Process: withPID(1), Threads: []Thread{thread}}}})
		}
		begun, worked = begun+s.lasts, worked+s.works
	}
	return checker.Report().Verdict
}

func TestAThreadThatComesBackIsJudgedByItsWorkOutsideTheMask(t *testing.T) {
	const ms = time.Millisecond
	home, away := cpuset.Of[cpuset.CPU](1), cpuset.Of[cpuset.CPU](0)
	calibration, probe := stay{away, 200 * ms, 20 * ms}, stay{away, 20 * ms, 20 * ms}
	setUp, run := stay{home, 40 * ms, 40 * ms}, stay{home, time.Second, time.Second}
	for name, c := range map[string]struct {
		stays []stay
		want  Verdict
	}{
		"Open MPI's start":     {[]stay{setUp, calibration, setUp, probe, run}, OK},
		"on a slow machine":    {[]stay{setUp, {away, time.Second, 60 * ms}, setUp, probe, run}, OK},
		"calibrating twice":    {[]stay{setUp, calibration, {home, 65 * ms, 65 * ms}, calibration, run}, OK},
		"at work":              {[]stay{setUp, {away, 350 * ms, 350 * ms}, run}, Misplaced},
		"at work in bursts":    {[]stay{setUp, {away, 2 * time.Second, 300 * ms}, run}, Misplaced},
		"at work after a wait": {[]stay{setUp, calibration, {away, 350 * ms, 350 * ms}, run}, Misplaced},
	} {
		for seed := range uint64(300) {
			if got := judgeStays(rand.New(rand.NewPCG(seed, 0)), home, c.stays); got != c.want {
				t.Errorf("%s, seed %d: got %q, want %q", name, seed, got, c.want)
				break
			}
		}
	}
}
