// Package verify finds out from outside where a program's threads run, and judges that against
// where they should. A Reader reads the threads of sampled processes, and a Checker is a pure function
// of those readings.
package verify

import (
	"time"

	"gorun/internal/observe/sample"
	"gorun/internal/sys/environ"
	"gorun/placement/cpuset"
)

// A Reading is the threads of one rank's processes at one moment.
type Reading struct {
	// At counts from any fixed moment.
	At        time.Duration
	Processes []Process
}

// A Process is a living process.
type Process struct {
	sample.Process
	// Tool says that the process is a known wrapper, or a wrapper's daemon.
	Tool bool
	// Environ is the environment that the program started with, if that may be read.
	Environ Environ
	OpenMP  OpenMP
	Threads []Thread
}

// A Thread is a living thread.
type Thread struct {
	TID  int
	Mask cpuset.CPUs
	// Last is the CPU on which the thread ran last, and Worked is how long it has run in all.
	Last   cpuset.CPU
	Worked time.Duration
	// Runnable threads have a CPU or wait for one. Asleep ones wait for an event. A thread that is
	// stopped, or waits for the disk or for its own migration, is neither.
	Runnable, Asleep bool
}

// OpenMP is what a process has of an OpenMP runtime.
type OpenMP struct {
	// Active says that a runtime is there and has had its chance to bind threads.
	Active bool
	// Own says that the executable itself has parallel regions, and not just one of its libraries.
	Own bool
	// LLVM says that the runtime is LLVM's or Intel's.
	LLVM bool
	// Preloaded says that gorun's library gives the threads that are not OpenMP's the rank's whole mask.
	Preloaded bool
	// HasTeam says that gorun's library has seen an OpenMP team start, and has not left that team unpinned.
	HasTeam bool
}

// settled reports whether another look at the process could show nothing new about its runtime.
func (o OpenMP) settled() bool { return o.HasTeam || o.Active && !o.Preloaded }

// Environ holds variables as NAME=VALUE.
type Environ []string

// hasFollowedPlaces reports whether gorun's library has fitted the places to a mask that a wrapper set.
func (e Environ) hasFollowedPlaces() bool { return environ.Followed(e, environ.Places) }

// Get returns a variable's value, which is empty if it is unset.
func (e Environ) Get(name string) string { return environ.Get(e, name) }
