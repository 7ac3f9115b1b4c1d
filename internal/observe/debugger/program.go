package debugger

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gorun/internal/observe"
	"gorun/internal/observe/sample"
	"gorun/internal/rank/wrapper"
	"gorun/internal/sys/executable"
	"gorun/internal/sys/loader"
	"gorun/internal/sys/process"
	"gorun/internal/sys/procfs"
	"gorun/placement"
)

// This file tells a rank's program from its wrappers. Taking a program for a wrapper is the smaller mistake, since a
// program with MPI is then held a little later.

// isProgram judges a process that has yet to reach main. A script's child may be a mere step, such as mkdir, so a
// process other than the rank's first must run a file that the command line names.
func isProgram(pid int, env []string, task observe.Task) bool {
	exe := procfs.Path(pid, "exe")
	switch usesMPI := isLinkedToMPI(exe); {
	case pid == task.PID || isSameFile(exe, task.Application):
		if usesMPI {
			return true
		}
	case usesMPI || !isSameFile(exe, lastProgramIn(argsOf(task.PID)[1:], env, task.Dir)):
		return false
	}
	path, _ := os.Readlink(exe)
	args := argsOf(pid)
	if isWrapper(path) || wrapper.IsTool(path, args) || lastProgramIn(args[1:], env, task.Dir) != "" {
		return false
	}
	// A wrapper that no list has may still be about to run a bare word, as in `flock FILE python3`.
	return !callsExec(exe) || !slices.ContainsFunc(args[1:], func(word string) bool {
		_, err := process.Find(word, env, task.Dir)
		return err == nil
	})
}

func argsOf(pid int) []string { return strings.Split(procfs.Text(procfs.Path(pid, "cmdline")), "\x00") }

// interpreters are named without their versions. What they run may well start the program.
var interpreters = strings.Fields("python perl ruby lua tclsh")

func isWrapper(path string) bool {
	name := strings.TrimRight(filepath.Base(path), "0123456789.")
	return sample.IsShell(path) || wrapper.IsTool(path, nil) || slices.Contains(interpreters, name)
}

// lastProgramIn returns the path of the last argument that looks like a command for a wrapper to run, or "". A bare
// word such as "test" or "time" is often in PATH by chance, so it counts only if its program uses MPI.
func lastProgramIn(args, env []string, dir string) string {
	for _, word := range slices.Backward(args) {
		path, err := process.Find(word, env, dir)
		if err == nil && (strings.Contains(word, "/") || isLinkedToMPI(path)) {
			return path
		}
	}
	return ""
}

func isLinkedToMPI(path string) bool { return len(executable.Read(path).MPILibraries()) > 0 }

// callsExec reports whether an executable imports one of libc's functions that run another.
func callsExec(path string) bool {
	program := loader.Open(path)
	if program == nil {
		return false
	}
	names := program.Section(".dynstr")
	functions := strings.Fields("execl execle execlp execv execve execvp execvpe posix_spawn posix_spawnp")
	return slices.ContainsFunc(functions, func(name string) bool { return bytes.Contains(names, []byte(name+"\x00")) })
}

// processOf names the executable by its path, unless that leads to another file or none, as it may for a process in a
// container.
func processOf(rank placement.RankID, pid int) Process {
	link := procfs.Path(pid, "exe")
	path, _ := os.Readlink(link)
	if !isSameFile(path, link) {
		path = link
	}
	return Process{Rank: rank, PID: pid, Path: path}
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// tidy leaves "..", whose meaning depends on links.
func tidy(path string) string { return strings.ReplaceAll(path, "/./", "/") }
