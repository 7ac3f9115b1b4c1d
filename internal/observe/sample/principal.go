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
// that has loaded an MPI library, or else the process behind the wrappers that has worked most. The list must not be
// empty.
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
		if !p.isChildOfAny(withMPI) {
			return p
		}
	}
	if wrapped := behindWrappers(processes, candidates); wrapped != nil {
		candidates = wrapped
	}
	return slices.MaxFunc(candidates, func(a, b Process) int { return cmp.Compare(a.worked(), b.worked()) })
}

// behindWrappers knows wrappers by their form: the outermost one's command line ends with the program's. It returns
// the candidates that have the shortest such line or descend from one that has, or nil.
func behindWrappers(processes, candidates []Process) (family []Process) {
	outermost := slices.IndexFunc(processes, func(p Process) bool { return !p.isChildOfAny(processes) })
	whole := processes[max(outermost, 0)].commandLine()
	shortest := len(whole)
	for _, p := range candidates {
		switch line := p.commandLine(); {
		case line != "" && len(line) < shortest && strings.HasSuffix(whole, "\x00"+line):
			family, shortest = []Process{p}, len(line)
		case p.isChildOfAny(family):
			family = append(family, p)
		}
	}
	return family
}

func (p Process) isChildOfAny(others []Process) bool {
	return slices.ContainsFunc(others, func(other Process) bool { return other.PID == p.Parent })
}

// hasMPI wants the library's code to be executable, since a profiler's helper may map the file to read its symbols.
func (p Process) hasMPI() bool {
	for mapping := range strings.Lines(procfs.Text(procfs.Path(p.PID, "maps"))) {
		if strings.Contains(mapping, "/libmpi") && strings.Contains(strings.Fields(mapping)[1], "x") {
			return true
		}
	}
	return false
}

func (p Process) worked() time.Duration {
	stat, _ := procfs.ProcessStat(p.PID)
	return stat.Worked
}
