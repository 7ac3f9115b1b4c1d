package cgroup

import (
	"strconv"
	"strings"
)

// OOM is what a process's cgroups say about the kernel's killing of processes for lack of memory.
type OOM struct {
	root string
	dirs []string
	isV1 bool
}

// OwnOOM returns the OOM of this process's cgroups.
func OwnOOM() OOM { return oomIn("/") }

func oomIn(root string) OOM {
	dirs, isV1 := levels(root, "memory")
	return OOM{root, dirs, isV1}
}

// Limit returns the lowest memory limit at which the kernel kills processes, in bytes, or 0 if there is none.
func (o OOM) Limit() int64 { return tightestMemory(o.dirs, o.isV1, "memory.max").Limit }

// Kills returns how many processes the kernel has killed for lack of memory, in the nearest cgroup that counts them or
// else on the whole node.
func (o OOM) Kills() int64 {
	file := "memory.events"
	if o.isV1 {
		file = "memory.oom_control"
	}
	for _, dir := range o.dirs {
		if kills, counted := killsIn(read(dir, file)); counted {
			return kills
		}
	}
	kills, _ := killsIn(read(o.root, "proc/vmstat"))
	return kills
}

func killsIn(counters string) (kills int64, counted bool) {
	_, rest, counted := strings.Cut(counters, "\noom_kill ")
	digits, _, _ := strings.Cut(rest, "\n")
	kills, _ = strconv.ParseInt(digits, 10, 64)
	return kills, counted
}
