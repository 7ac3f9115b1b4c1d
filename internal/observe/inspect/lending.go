package inspect

import (
	"strings"

	"gorun/internal/observe/verify"
	"gorun/internal/sys/procfs"
	"gorun/placement/cpuset"
)

// Under --lend, the ranks of a group name the same file, and each lists its own places.
const lendFile, lendPlaces = "GORUN_LEND_FILE", "GORUN_LEND_PLACES"

// lendingGroups returns the CPUs of each group on this machine, by its file. It reads every process, since the tree may
// be that of one rank.
func lendingGroups() map[string]cpuset.CPUs {
	groups := map[string]cpuset.CPUs{}
	for _, pid := range procfs.Processes() {
		if env := verify.Environ(procfs.Environ(pid)); env.Get(lendFile) != "" {
			groups[env.Get(lendFile)] = groups[env.Get(lendFile)].Union(lendable(env))
		}
	}
	return groups
}

func lendable(env verify.Environ) cpuset.CPUs {
	cpus, _ := cpuset.Parse[cpuset.CPU](strings.ReplaceAll(env.Get(lendPlaces), ":", ",")) // empty if malformed
	return cpus
}

// borrowable returns the CPUs that the other ranks of its group may lend to a rank with these processes.
func borrowable(processes []verify.Process, groups func() map[string]cpuset.CPUs) cpuset.CPUs {
	for _, p := range processes {
		if file := p.Environ.Get(lendFile); file != "" {
			return groups()[file].Minus(lendable(p.Environ))
		}
	}
	return cpuset.CPUs{}
}
