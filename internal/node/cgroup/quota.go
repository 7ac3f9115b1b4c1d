// Package cgroup reads which CPUs, and how much CPU time and memory, this process may use.
package cgroup

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/sys/procfs"
)

// Quota returns the lowest limit on CPU time among this process's cgroup and those above it, as a number of CPUs, or 0
// if there is none.
func Quota() float64 { return quotaIn("/") }

func quotaIn(root string) (tightest float64) {
	dirs, isV1 := levels(root, "cpu")
	for _, dir := range dirs {
		words := strings.Fields(read(dir, "cpu.max"))
		if isV1 {
			words = strings.Fields(read(dir, "cpu.cfs_quota_us") + read(dir, "cpu.cfs_period_us"))
		}
		if len(words) == 2 {
			time, _ := strconv.ParseFloat(words[0], 64) // "max" gives 0, for no limit
			if period, _ := strconv.ParseFloat(words[1], 64); time > 0 && period > 0 {
				tightest = min(cmp.Or(tightest, time/period), time/period)
			}
		}
	}
	return tightest
}

// read returns a file's text, or "" for a missing file, since most cgroups have no file for a given limit.
func read(path ...string) string { return procfs.Text(filepath.Join(path...)) }

// levels returns the directories of this process's cgroup and of those above it, for a controller.
func levels(root, controller string) (dirs []string, isV1 bool) {
	group, isV1 := groupOf(read(root, "proc/self/cgroup"), controller)
	top, below := mountOf(read(root, "proc/self/mountinfo"), group, controller, isV1)
	if top == "" {
		return nil, false
	}
	for ; below != "."; below = filepath.Dir(below) {
		dirs = append(dirs, filepath.Join(root, top, below))
	}
	return append(dirs, filepath.Join(root, top)), isV1
}

// groupOf returns the path of this process's cgroup for a controller, from the "ID:CONTROLLERS:PATH" lines of
// /proc/self/cgroup. A controller that is attached to a version 1 hierarchy is not available in version 2.
func groupOf(memberships, controller string) (path string, isV1 bool) {
	for line := range strings.Lines(memberships) {
		switch fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); {
		case len(fields) < 3:
		case has(fields[1], controller):
			return fields[2], true
		case fields[1] == "":
			path = fields[2]
		}
	}
	return path, false
}

func has(list, controller string) bool { return slices.Contains(strings.Split(list, ","), controller) }

// mountOf returns the mount point under which a cgroup is visible, and the cgroup's path below that point. In a
// container, a mount may show only a subtree of the hierarchy.
func mountOf(mounts, group, controller string, isV1 bool) (top, below string) {
	for _, m := range procfs.Mounts(mounts, " - cgroup") {
		controls := isV1 && m.FSType == "cgroup" && has(m.VFSOptions, controller) || !isV1 && m.FSType == "cgroup2"
		// The path of a group outside the cgroup namespace starts with "/..", which filepath.Rel would drop.
		reaches := strings.Count(group+"/", "../") <= strings.Count(m.Root+"/", "../")
		if path, err := filepath.Rel(m.Root, group); controls && reaches && err == nil && filepath.IsLocal(path) {
			top, below = m.Mountpoint, path // a later mount hides an earlier one
		}
	}
	return top, below
}
