package cgroup

import (
	"fmt"
	"strings"

	"gorun/placement/cpuset"
)

// A Cpuset is what a cgroup permits. An empty set stands for no limit.
type Cpuset struct {
	CPUs   cpuset.CPUs
	Memory cpuset.NUMANodes
}

// Permitted returns the cpuset of this process's cgroup.
func Permitted() Cpuset { return permittedIn("/") }

func permittedIn(root string) Cpuset {
	dirs, isV1 := levels(root, "cpuset")
	names := []string{"cpuset.%s.effective"}
	if isV1 {
		// Old kernels lack the first of these files, and the mount option noprefix gives the last its name.
		names = []string{"cpuset.effective_%s", "cpuset.%s", "%s"}
	}
	// In cgroup version 2, a group without the controller is limited by the nearest group above it that has it.
	for _, dir := range dirs {
		for _, name := range names {
			if cpus := setIn[cpuset.CPU](dir, fmt.Sprintf(name, "cpus")); !cpus.Empty() {
				return Cpuset{CPUs: cpus, Memory: setIn[cpuset.NUMANode](dir, fmt.Sprintf(name, "mems"))}
			}
		}
	}
	return Cpuset{}
}

func setIn[T cpuset.ID](path ...string) cpuset.Set[T] {
	set, _ := cpuset.Parse[T](strings.TrimSpace(read(path...))) // the kernel writes only valid lists
	return set
}
