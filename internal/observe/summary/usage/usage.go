// Package usage measures what the ranks of one node use. It judges nothing.
package usage

import (
	"time"

	"gorun/internal/observe/summary/waits"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// Node is what a node's ranks have used so far.
type Node struct {
	Ranks []RankUsage
	// Sampled is the time from the first rank's start to the last sample that found a process.
	Sampled time.Duration
	// PeakMemory is the most that the ranks held at once, without the cached files that the kernel can take back.
	PeakMemory int64
	// MemoryLimit is the cgroup's limit if ByCgroup is set, and else the size of the node's memory. It is 0 if unknown.
	MemoryLimit int64
	ByCgroup    bool
}

// RankUsage is what a rank has used, with all its processes. Memory is in bytes.
type RankUsage struct {
	ID        placement.RankID
	Wall, CPU time.Duration
	// Suspended is about how much of Wall the rank was stopped for, as by Ctrl-Z or a scheduler.
	Suspended time.Duration
	// Busiest is the most CPU time that one thread had.
	Busiest time.Duration
	// Loads has an entry for each mask that a thread had.
	Loads      []Load
	PeakMemory int64
	// Resident is the rank's private memory by NUMA node, at about the time when it was largest. It is empty on a
	// machine with one NUMA node.
	Resident map[cpuset.NUMANode]int64
	// Waits is the zero value if the rank's calls could not be timed.
	Waits waits.Times
}

// A Load is how long the threads with one mask ran, and how long they were ready to run but had no CPU.
type Load struct {
	Mask        cpuset.CPUs
	Ran, Waited time.Duration
}

// Waited is how long the rank's threads waited for a CPU, in all.
func (r RankUsage) Waited() (sum time.Duration) {
	for _, load := range r.Loads {
		sum += load.Waited
	}
	return sum
}

// WasSuspended reports whether the rank was stopped for long enough to distort its waits, since the time counts as
// whatever it was doing. A rank that one sample has found stopped may only have had its stacks read.
func (r RankUsage) WasSuspended() bool { return r.Suspended > max(r.Wall/20, time.Second) }
