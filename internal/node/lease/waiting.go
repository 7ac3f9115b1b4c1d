package lease

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gorun/placement"
	"gorun/placement/cpuset"
)

// This file orders the jobs that wait for a node, on whichever host they were started. A job brings the same time of
// arrival to all its nodes, so two jobs can never each give way to the other.

// lapse is how long a job counts as waiting after its last claim. A job that is stopped makes no more claims, and so
// soon ceases to hold up the others.
const lapse = 3 * time.Second

// A section holds only sets of numbers. So a time, in microseconds, is cut into digits, and each digit becomes a number
// whose upper bits give the digit's position.
const digitBits, digitsPerTime = 13, 4

type times struct{ arrival, lapse int64 }

func (t times) numbers() numbers {
	var digits []number
	for _, value := range []int64{t.arrival, t.lapse} {
		for i := range digitsPerTime {
			digits = append(digits, number(len(digits)<<digitBits)+number((value>>(i*digitBits))%(1<<digitBits)))
		}
	}
	return cpuset.Of(digits...)
}

func timesOf(digits numbers) times {
	var values [2]int64
	for n := range digits.All() {
		position, digit := n>>digitBits, int64(n%(1<<digitBits))
		values[position/digitsPerTime] += digit << (position % digitsPerTime * digitBits)
	}
	return times{values[0], values[1]}
}

func (l *Table) await(cpus cpuset.CPUs, arrival time.Time) {
	if !cpus.Empty() {
		l.hold(awaitedCPUs, cpus)
		l.hold(waitingTimes, times{arrival.UnixMicro(), time.Now().Add(lapse).UnixMicro()}.numbers())
	}
}

// waitingBefore returns the CPUs that are awaited by the jobs that began to wait before arrival.
func (l *Table) waitingBefore(arrival time.Time) (earlier []placement.Lease) {
	awaited := l.read(awaitedCPUs)
	for h, digits := range l.read(waitingTimes) {
		if t := timesOf(digits); t.arrival < arrival.UnixMicro() && t.lapse > time.Now().UnixMicro() {
			earlier = append(earlier, placement.Lease{CPUs: awaited[h], PID: h.pid, Waiting: true})
		}
	}
	slices.SortFunc(earlier, func(a, b placement.Lease) int { return cmp.Compare(a.PID, b.PID) })
	return earlier
}

// StopWaiting lets later jobs have the CPUs that this job awaited and has not leased.
func (l *Table) StopWaiting() {
	if l.dir != nil {
		l.lock(unix.F_UNLCK, waitingTimes.start(l.owner), sectionBytes)
	}
}

// Changed reports whether what other jobs hold or await has changed since the last claim, which must have awaited
// something. It costs only a few system calls, and does not lock the directory.
func (l *Table) Changed() bool { return l.dir != nil && !slices.Equal(l.seen, l.locks()) }

func (l *Table) locks() (bounds []int64) {
	for _, s := range []section{heldCPUs, heldGPUs, awaitedCPUs} {
		l.dir.scan(s.start(l.owner), s.start(l.owner)+sectionBytes, func(first, past int64) bool {
			bounds = append(bounds, first, past)
			return true
		})
	}
	slices.Sort(bounds)
	return bounds
}
