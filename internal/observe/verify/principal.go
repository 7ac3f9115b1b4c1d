package verify

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gorun/internal/lists"
	"gorun/internal/sys/procfs"
)

var shells = []string{"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "busybox"}

// Principal picks the one of a rank's processes that runs its program: the outermost that has an MPI library, or
// else the one that has worked most, leaving out wrappers and shells. There must be at least one.
func Principal(processes []Process) Process {
	candidates := lists.Filter(processes, func(p Process) bool {
		return !p.Tool && !slices.Contains(shells, filepath.Base(p.Path))
	})
	if len(candidates) == 0 {
		candidates = processes
	}
	if len(candidates) == 1 {
		return candidates[0]
	}
	withMPI := lists.Filter(candidates, Process.hasMPI)
	for _, p := range withMPI {
		if !slices.ContainsFunc(withMPI, func(other Process) bool { return other.PID == p.Parent }) {
			return p
		}
	}
	return slices.MaxFunc(candidates, func(a, b Process) int { return cmp.Compare(a.worked(), b.worked()) })
}

func (p Process) hasMPI() bool {
	return strings.Contains(procfs.Text(procfs.Path(p.PID, "maps")), "/libmpi")
}

func (p Process) worked() (sum time.Duration) {
	for _, thread := range p.Threads {
		sum += thread.Worked
	}
	return sum
}
