package sample

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gorun/internal/lists"
	"gorun/internal/sys/procfs"
)

// IsShell reports whether a path names a shell.
func IsShell(path string) bool {
	return slices.Contains(strings.Fields("sh bash dash zsh ksh csh tcsh fish busybox"), filepath.Base(path))
}

// Principal picks the process that runs a rank's program, leaving out wrappers and shells: the outermost process
// that has loaded an MPI library, or else the process that has worked most. The list must not be empty.
func Principal(processes []Process) Process {
	candidates := lists.Filter(processes, func(p Process) bool {
		return !IsShell(p.Path) && !p.IsTool()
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

func (p Process) worked() time.Duration {
	stat, _ := procfs.ProcessStat(p.PID)
	return stat.Worked
}
