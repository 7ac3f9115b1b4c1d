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

// A death is the end of the process that an agent started for a rank.
type death struct {
	pid                int
	program, directory string
	status             syscall.WaitStatus
	// peakBytes is the most memory that the process, or one of the children that it waited for, had resident.
	peakBytes int64
	// recordPath is the rank's value of recordVariable.
	recordPath string
}

func (d death) endedBy(anyOf ...syscall.Signal) bool {
	return exitcode.EndedBy(d.status.Signal(), d.status.ExitStatus(), anyOf...)
}

// isOwn reports whether the process ended in a way that no MPI library chooses when it has lost a peer. Some libraries
// call abort then, so SIGABRT counts only if there is a record, and it shows that other code made the call.
func (d death) isOwn(r *record) bool {
	if d.endedBy(syscall.SIGABRT) {
		return r != nil && !r.inCommunication()
	}
	return d.endedBy(exitcode.Crashes...)
}

// An examiner explains the deaths of one job's ranks on this node.
type examiner struct {
	begun  time.Time
	memory cgroup.OOM
	// kills counts the kernel's kills for lack of memory that are accounted for: those from before the job, and those
	// that have been put down to a rank.
	kills int64
}

// newExaminer must be called before the ranks start.
func newExaminer() *examiner {
	memory := cgroup.OwnOOM()
	return &examiner{begun: time.Now(), memory: memory, kills: memory.Kills()}
}

// explain returns what the wait status leaves unsaid, as lines. It also returns the rank's record, if that has a stack
// to go with the lines.
func (e *examiner) explain(d death) ([]string, *record) {
	r := readRecord(d.recordPath)
	process := processName(d.pid, d.program)
	switch {
	case d.endedBy(syscall.SIGKILL) && e.memory.Kills() > e.kills:
		e.kills++
		if !d.status.Signaled() {
			process = "a process started by " + process
		}
		return []string{"out of memory: the kernel killed " + process, e.describeMemory(d)}, nil
	case r != nil && (r.fatal != 0 || d.endedBy(r.signal)):
		lines := r.describe()
		lines = append(lines, e.coreOf(d, r).describe())
		if len(r.frames) == 0 {
			return lines, nil
		}
		return lines, r
	case d.status.Signaled() && dumpsCore(d.status.Signal()):
		return []string{process, e.coreOf(d, nil).describe()}, nil
	case d.status.Signaled():
		return []string{process}, nil
	case e.memory.Kills() > e.kills:
		// A script may hide how its program ended, and the kernel does not say whom it has killed.
		return []string{"meanwhile the kernel killed a process, perhaps this rank's, for lack of memory",
			e.describeMemory(d)}, nil
	}
	return nil, nil
}

func (e *examiner) describeMemory(d death) string {
	peak := "the rank's peak was " + phrase.Bytes(d.peakBytes)
	if limit := e.memory.Limit(); limit > 0 {
		return peak + ", and the cgroup's limit for all its processes is " + phrase.Bytes(limit)
	}
	return peak + ", and the cgroup has no limit"
}

func (r *record) describe() []string {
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
