// Package sample finds the processes of a node's ranks in /proc, for everything that watches them.
//
// A rank's processes are its root, which is the process that was started for it, and all that the root starts,
// directly or not. A process stays the rank's if it leaves the rank's session or loses its parent. The kernel gives
// the ids of ended processes and sessions to new ones, so an id counts only together with a time of birth.
package sample

import (
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"gorun/internal/rank/wrapper"
	"gorun/internal/sys/procfs"
	"gorun/placement"
)

// A Sample is the processes that the ranks have at one moment. Several readers share it, so none may change it.
type Sample struct {
	// At counts from the creation of the Sampler.
	At time.Duration
	// Late is how long after its time the sample was taken, as when this process has been suspended.
	Late time.Duration
	// Ranks lists each rank's processes in the order of their pids. A rank that has none left is absent.
	Ranks map[placement.RankID][]Process
}

// An Identity tells a process from every other that has had its pid, or will have it.
type Identity struct {
	PID  int
	Born int // in ticks since the machine started
}

// Exists reports whether the pid still names this process.
func (id Identity) Exists() bool {
	_, exists := id.Stat()
	return exists
}

// Stat describes the process's first thread, and reports false if the process is gone. That thread's file is cheaper
// to read than the process's own, for which the kernel adds up all the threads.
func (id Identity) Stat() (procfs.Stat, bool) {
	stat, ok := procfs.ThreadStat(id.PID, id.PID)
	return stat, ok && stat.Born == id.Born
}

// Signal sends a signal, unless the process is gone.
func (id Identity) Signal(sig syscall.Signal) {
	if id.Exists() {
		_ = syscall.Kill(id.PID, sig) // it may be ending
	}
}

// A Process is one of a rank's processes.
type Process struct {
	Identity
	// Parent is the pid of the parent that the process had when it was found to be the rank's.
	Parent int
	// Name is the kernel's short name for the program, and Path its executable, or "" if that may not be read.
	Name, Path string
	// FirstThread is the state of the thread whose id is the pid.
	FirstThread procfs.Stat
	// TIDs are the ids of the threads, oldest first.
	TIDs []int
}

// IsZombie reports whether all the threads have ended, and the process only waits for its parent to collect it.
func (p Process) IsZombie() bool { return HasEnded(p.FirstThread) && len(p.TIDs) <= 1 }

// HasEnded reports whether a thread that /proc still lists has ended.
func HasEnded(thread procfs.Stat) bool { return thread.State == 'Z' || thread.State == 'X' }

// LongestName is the length at which the kernel cuts a process's name.
const LongestName = 15

// Program returns the process's name, in full even if the kernel has cut it short.
func (p Process) Program() string {
	if base := filepath.Base(p.Path); len(p.Name) == LongestName && strings.HasPrefix(base, p.Name) {
		return base
	}
	return p.Name
}

// IsTool reads the command line, and reports whether the process is a known wrapper or a wrapper's daemon.
func (p Process) IsTool() bool {
	return wrapper.IsTool(p.Path, strings.Split(p.commandLine(), "\x00"))
}

// commandLine returns the arguments, separated by NULs.
func (p Process) commandLine() string { return procfs.Text(procfs.Path(p.PID, "cmdline")) }
