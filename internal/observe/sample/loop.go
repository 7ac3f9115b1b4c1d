package sample

import (
	"cmp"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// A Reader takes samples at a pace of its own.
type Reader struct {
	// Sampled is given a sample, and reads from /proc whatever else it needs of the processes.
	Sampled func(Sample)
	// Pause returns how long the reader can wait for its next sample, given the CPU time that walking /proc and
	// Sampled took for the last one. It is also called before the first sample, with 0.
	Pause func(cost time.Duration) time.Duration
}

// UsualPause is a [Reader.Pause] that takes at most five samples a second, and at most 1/300 of a core.
func UsualPause(cost time.Duration) time.Duration { return max(200*time.Millisecond, 300*cost) }

// Feed samples in the background for one or more readers, until stop is called. Stop waits for a sample that is
// under way.
func (s *Sampler) Feed(readers ...Reader) (stop func()) {
	turns := newSchedule(readers, time.Now())
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for isFirst := true; ; isFirst = false {
			select {
			case <-stopping:
				return
			case <-time.After(time.Until(turns.next())):
			}
			var sample Sample
			late := time.Since(turns.next())
			walk := Cost(func() { sample = s.Sample() })
			sample.Late = late
			if isFirst { // only the first walk reads every process of the node, so it says nothing of the next
				walk = 0
			}
			for _, t := range turns.dueAt(time.Now()) {
				cost := walk + Cost(func() { t.Sampled(sample) })
				t.served(time.Now(), cost)
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

// A schedule lets readers share samples, while each gets as many as it would alone.
type schedule []*turn

// A turn is when a reader wants its next sample, and the pause that led to that time.
type turn struct {
	Reader
	due   time.Time
	pause time.Duration
}

func newSchedule(readers []Reader, now time.Time) (s schedule) {
	for _, reader := range readers {
		t := &turn{Reader: reader}
		t.served(now, 0)
		s = append(s, t)
	}
	return s
}

// next returns the time of the next sample.
func (s schedule) next() time.Time {
	return slices.MinFunc(s, func(a, b *turn) int { return a.due.Compare(b.due) }).due
}

// dueAt returns the readers that get a sample taken now: all that could not wait for the quickest reader's next.
func (s schedule) dueAt(now time.Time) (due []*turn) {
	quickest := slices.MinFunc(s, func(a, b *turn) int { return cmp.Compare(a.pause, b.pause) })
	for _, t := range s {
		if t.due.Before(now.Add(quickest.pause)) {
			due = append(due, t)
		}
	}
	return due
}

// served sets the reader's next turn. A reader that was served early pauses for that much longer.
func (t *turn) served(now time.Time, cost time.Duration) {
	t.pause = t.Pause(cost)
	t.due = now.Add(max(t.due.Sub(now), 0) + t.pause)
}

// Cost does some work and returns the CPU time that it took, which a busy node does not inflate.
func Cost(work func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &before) // every Linux has this clock
	work()
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &after)
	return time.Duration(after.Nano() - before.Nano())
}
