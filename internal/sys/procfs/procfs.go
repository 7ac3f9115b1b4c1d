// Package procfs reads what /proc says of the machine, and of processes and threads, any of which may end while they
// are being read.
package procfs

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gorun/placement/cpuset"
)

// Tick is the unit of the times in /proc, whatever the kernel's own clock.
const Tick = 10 * time.Millisecond

// Stat holds some fields of the stat file of a process or thread.
type Stat struct {
	Name            string
	State           byte
	Parent, Session int
	HasTerminal     bool
	Worked          time.Duration
	Born            int // in ticks since the machine started
	Last            cpuset.CPU
	// ending is set as soon as the task exits or takes a fatal signal, which is before it closes its files.
	ending bool
}

// ProcessStat returns a process's stat file, or false if the process is gone.
func ProcessStat(pid int) (Stat, bool) { return readStat(Path(pid, "stat")) }

// ThreadStat returns a thread's stat file, or false if the thread is gone.
func ThreadStat(pid, tid int) (Stat, bool) {
	return readStat(Path(pid, "task/"+strconv.Itoa(tid)+"/stat"))
}

// IsEnding reports whether a process is gone or is exiting. It may have to look at every thread, since a process's
// first thread can end long before the others.
func IsEnding(pid int) bool {
	lives := func(tid int) bool {
		stat, exists := ThreadStat(pid, tid)
		return exists && !stat.ending
	}
	return !lives(pid) && !slices.ContainsFunc(Threads(pid), lives)
}

// readStat reads a stat file. It is called for every thread in every sample, so it avoids the system calls that an
// os.File would add.
func readStat(path string) (Stat, bool) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return Stat{}, false
	}
	defer unix.Close(fd)
	var buffer [1024]byte
	n, _ := unix.Read(fd, buffer[:])
	return parseStat(buffer[:max(n, 0)])
}

func parseStat(line []byte) (s Stat, ok bool) {
	// A name can hold blanks and brackets of its own.
	start, end := bytes.IndexByte(line, '('), bytes.LastIndexByte(line, ')')
	if start < 0 || end < start {
		return s, false
	}
	s.Name = string(line[start+1 : end])
	// The fields, as proc(5) numbers them.
	const state, parent, session, terminal, flags = 3, 4, 6, 7, 9
	const userTime, systemTime, startTime, processor = 14, 15, 22, 39
	const exiting, signalled = 0x4, 0x400 // the kernel's PF_EXITING and PF_SIGNALED
	position := state
	for field := range bytes.FieldsSeq(line[end+1:]) {
		switch position {
		case state:
			s.State = field[0]
		case parent:
			s.Parent = number(field)
		case session:
			s.Session = number(field)
		case terminal:
			s.HasTerminal = number(field) != 0
		case flags:
			s.ending = number(field)&(exiting|signalled) != 0
		case userTime, systemTime:
			s.Worked += time.Duration(number(field)) * Tick
		case startTime:
			s.Born = number(field)
		case processor:
			s.Last = cpuset.CPU(number(field))
			return s, true
		}
		position++
	}
	return s, false
}

func number(digits []byte) int {
	n, _ := strconv.Atoi(string(digits))
	return n
}

// Path names one of a process's files.
func Path(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// Processes lists the node's processes.
func Processes() []int { return listIDs("/proc") }

// Threads lists a process's threads, or none if the process is gone.
func Threads(pid int) []int { return listIDs(Path(pid, "task")) }

func listIDs(directory string) (ids []int) {
	dir, err := os.Open(directory)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		if id, err := strconv.Atoi(name); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// Environ returns the variables that a process started with, or nil for another user's process.
func Environ(pid int) []string {
	data, err := os.ReadFile(Path(pid, "environ"))
	if err != nil {
		return nil
	}
	return strings.Split(string(data), "\x00")
}
