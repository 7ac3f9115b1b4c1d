package sample

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gorun/internal/sys/procfs"
	"gorun/placement"
)

// A Root is a process whose descendants, and the rest of whose session if it leads one, are a rank's.
type Root struct {
	Rank placement.RankID
	PID  int
	// SeenAt is a moment at which the pid was known to name this process.
	SeenAt time.Time
	// Marks are variables, as NAME=VALUE, that together occur only in this rank's environment. They tell whose a
	// daemon is that the sampling process has adopted, if it left its session and its parent between two samples.
	Marks []string
}

// A tree is a root that is being sampled. Its times are in the unit of [Identity.Born].
type tree struct {
	Root
	seenAt int
	// endedAt is when the root was collected, which freed its pid. It is 0 until the sampler is told.
	endedAt int
}

// hasRoot reports whether a process is the root, and not a later process with the root's pid.
func (t *tree) hasRoot(id Identity) bool {
	return id.PID == t.PID && id.Born <= t.seenAt && t.endedAt == 0
}

// hasInSession reports whether a process is in the root's session, and not in a later session with the same id.
// No later one can begin before the root is collected, and a process can join a session only by being born in it.
func (t *tree) hasInSession(id Identity) bool {
	if stat, exists := id.Stat(); !exists || stat.Session != t.PID {
		return false
	}
	if t.endedAt != 0 {
		return id.Born < t.endedAt && id.PID != t.PID
	}
	leader, exists := procfs.ThreadStat(t.PID, t.PID)
	return exists && t.hasRoot(Identity{t.PID, leader.Born})
}

func (t *tree) hasMarked(environ []string) bool {
	lacks := func(mark string) bool { return !slices.Contains(environ, mark) }
	return len(t.Marks) > 0 && !slices.ContainsFunc(t.Marks, lacks)
}

// ticksAt converts a recent moment to the clock by which /proc dates the births of processes.
func ticksAt(moment time.Time) int {
	ago := time.Since(moment) // read first, so that a delay cannot date the moment before a birth that it followed
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // every Linux has this clock
	return int((time.Duration(now.Nano()) - ago) / procfs.Tick)
}
