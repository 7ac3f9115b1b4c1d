package inspect

import (
	"gorun/internal/lend"
	"gorun/internal/observe/verify"
	"gorun/internal/sys/procfs"
	"gorun/placement/cpuset"
)

// lendingGroups returns the CPUs of each group on this machine, by its file. It reads every process, since the tree may
// be that of one rank.
func lendingGroups() map[string]cpuset.CPUs {
	groups := map[string]cpuset.CPUs{}
	for _, pid := range procfs.Processes() {
		if file, own := lend.ReadSeat(verify.Environ(procfs.Environ(pid)).Get); file != "" {
			groups[file] = groups[file].Union(own)
		}
	}
	return groups
}

// borrowable returns the CPUs that the other ranks of its group may lend to a rank with these processes.
func borrowable(processes []verify.Process, groups func() map[string]cpuset.CPUs) cpuset.CPUs {
	for _, p := range processes {
		if file, own := lend.ReadSeat(p.Environ.Get); file != "" {
			return groups()[file].Minus(own)
		}
	}
	return cpuset.CPUs{}
}
