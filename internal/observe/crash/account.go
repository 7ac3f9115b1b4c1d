package crash

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"time"

	"gorun/internal/node/cgroup"
	"gorun/internal/phrase"
	"gorun/internal/sys/exitcode"
)

// A Death is the end of the process that an agent started for a rank.
type Death struct {
	PID                int
	Program, Directory string
	Status             syscall.WaitStatus
	// PeakBytes is the most memory that it, or one of the children that it waited for, had resident.
	PeakBytes int64
	// RecordPath is the rank's value of Variable.
	RecordPath string
}

func (d Death) endedBy(anyOf ...syscall.Signal) bool {
	return exitcode.EndedBy(d.Status.Signal(), d.Status.ExitStatus(), anyOf...)
}

// IsOwn reports whether the process ended in a way that no MPI library chooses when it has lost a peer. Some call
// abort then, so SIGABRT counts only with a record, which may be nil, of a call from elsewhere.
func (d Death) IsOwn(record *Record) bool {
	if d.endedBy(syscall.SIGABRT) {
		return record != nil && !record.inCommunication()
	}
	return d.endedBy(exitcode.Crashes...)
}

// An Examiner explains the deaths of one job's ranks on this node.
type Examiner struct {
	begun  time.Time
	memory cgroup.OOM
	// kills is how many of the kernel's kills for memory came before the job, or have been put down to a rank.
	kills int64
}

// NewExaminer must be called before the ranks start.
func NewExaminer() *Examiner {
	memory := cgroup.OwnOOM()
	return &Examiner{begun: time.Now(), memory: memory, kills: memory.Kills()}
}

// Explain returns what the wait status leaves unsaid, as lines, and the record if it has a stack to go with them.
func (e *Examiner) Explain(d Death) ([]string, *Record) {
	record := readRecord(d.RecordPath)
	process := processName(d.PID, d.Program)
	switch {
	case d.endedBy(syscall.SIGKILL) && e.memory.Kills() > e.kills:
		e.kills++
		if !d.Status.Signaled() {
			process = "a process started by " + process
		}
		return []string{"out of memory: the kernel killed " + process, e.describeMemory(d)}, nil
	case record != nil && (record.fatal || d.endedBy(record.signal)):
		lines := record.describe()
		lines = append(lines, e.coreOf(d, record).describe())
		if len(record.frames) == 0 {
			return lines, nil
		}
		return lines, record
	case d.Status.Signaled() && dumpsCore(d.Status.Signal()):
		return []string{process, e.coreOf(d, nil).describe()}, nil
	case d.Status.Signaled():
		return []string{process}, nil
	case e.memory.Kills() > e.kills:
		// A script may hide how its program ended, and the kernel does not say whom it has killed.
		return []string{"meanwhile the kernel killed a process, perhaps this rank's, for lack of memory",
			e.describeMemory(d)}, nil
	}
	return nil, nil
}

func (e *Examiner) describeMemory(d Death) string {
	peak := "the rank's peak was " + phrase.Bytes(d.PeakBytes)
	if limit := e.memory.Limit(); limit > 0 {
		return peak + ", and the cgroup's limit for all its processes is " + phrase.Bytes(limit)
	}
	return peak + ", and the cgroup has no limit"
}

func (r *Record) describe() []string {
	line := processName(r.pid, r.program) + " got " + phrase.Signal(r.signal)
	if r.hasAddress {
		line += fmt.Sprintf(" at address %#x", r.address)
	}
	limit := "raise `ulimit -s`"
	if r.thread != r.pid {
		line += fmt.Sprintf(" in thread %d", r.thread)
		limit = "raise the thread's stack size (OMP_STACKSIZE, for OpenMP)"
	}
	if r.overflowed() {
		return []string{line, "the stack overflowed: unless a recursion is endless, " + limit}
	}
	return []string{line}
}

func processName(pid int, program string) string {
	return fmt.Sprintf("pid %d (%s)", pid, plain(program))
}

// plain quotes a path only if it could steer a terminal.
func plain(path string) string {
	if strings.ContainsFunc(path, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(path)
	}
	return path
}
