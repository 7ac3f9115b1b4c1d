// Package cleanup cleans up after an agent that was killed outright.
//
// The kernel kills the ranks with it, but not their children, and removes no file. So a second
// process reads from a pipe that only the agent holds. If the pipe ends before that process is
// stopped, it removes what the agent has listed. If both are killed, the user's next launch removes the files.
package cleanup

import "C" // for wait.c

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gorun/internal/sys/environ"
	"gorun/internal/sys/procfs"
	"gorun/internal/sys/reexec"
)

// MarkVariable is inherited by all that a rank starts, and so finds the daemons that left its session.
const MarkVariable = "GORUN_JOB"

var role = reexec.Define("cleanup", sweep)

// A note is one of these letters, a text, and a NUL.
const (
	noteSession = 's'
	noteEnded   = 'e'
	notePath    = 'p'
	notePattern = 'g'
)

// A Process stands by for one job on one node. Its methods may be called concurrently.
type Process struct {
	cmd *exec.Cmd
	// notes lists what is to be cleaned up. It is a file and not a pipe, so that writing a note never waits for the
	// process or wakes it.
	notes *os.File
	id    string
	// record is a copy of the notes about files, for a later launch to find. It is nil where it cannot be made, since a
	// job must run even where /dev/shm is full or missing.
	record     *os.File
	recordPath string
	recordErr  error
}

// Start starts the process, which must be stopped and closed.
func Start() (*Process, error) {
	p := &Process{id: rand.Text()}
	started := time.Now()
	p.record, p.recordPath, p.recordErr = newRecord(p.id, started)
	if err := p.start(started); err != nil {
		p.Close()
		return nil, fmt.Errorf("cannot start the process that would clean up after a crash: %w", err)
	}
	return p, nil
}

func (p *Process) start(started time.Time) error {
	notes, err := unix.MemfdCreate("notes", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	p.notes = os.NewFile(uintptr(notes), "notes")
	p.cmd = role.Command(p.id, strconv.FormatInt(started.Unix(), 10), p.recordPath)
	p.cmd.Dir = "/"
	p.cmd.ExtraFiles = []*os.File{p.notes, p.record}
	// The process must not bear the mark of an outer job, whose own clean-up would kill it in the middle of its work.
	p.cmd.Env = environ.Unset(os.Environ(), MarkVariable)
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that killing the agent's process group spares it
	if _, err := p.cmd.StdinPipe(); err != nil {            // cmd keeps the pipe open until Wait
		return err
	}
	return p.cmd.Start()
}

// RecordErr says why the next launch would not find this job's files, or is nil.
func (p *Process) RecordErr() error { return p.recordErr }

// Mark returns the variable that the job's processes must have.
func (p *Process) Mark() string { return MarkVariable + "=" + p.id }

// Started notes a rank that leads a session.
func (p *Process) Started(pid int) { p.note(noteSession, strconv.Itoa(pid)) }

// Ended forgets a rank, since its pid may soon be another process's.
func (p *Process) Ended(pid int) { p.note(noteEnded, strconv.Itoa(pid)) }

// Path notes a file or directory to remove. It need not exist yet.
func (p *Process) Path(path string) { p.note(notePath, path) }

// Pattern notes a glob, all of whose matches are to be removed.
func (p *Process) Pattern(pattern string) { p.note(notePattern, pattern) }

func (p *Process) note(kind rune, text string) {
	_, _ = p.notes.WriteString(string(kind) + text + "\x00") // only a lack of memory can fail it
	if p.record != nil && (kind == notePath || kind == notePattern) {
		_, _ = p.record.WriteString(string(kind) + text + "\x00")
	}
}

// WasSent reports whether the process has ever been sent this signal. The process blocks all signals, so they stay
// pending, where /proc shows them.
func (p *Process) WasSent(sig syscall.Signal) bool {
	_, rest, _ := strings.Cut(procfs.Text(procfs.Path(p.cmd.Process.Pid, "status")), "\nShdPnd:")
	var pending uint64
	_, _ = fmt.Sscanf(rest, "%x", &pending) // a process that has gone has none
	return pending>>(sig-1)&1 != 0
}

// Stop ends the process, and leaves the cleaning to the caller.
func (p *Process) Stop() {
	_ = p.cmd.Process.Kill() // cannot fail, since the child has not been collected
	_ = p.cmd.Wait()
}

// Close removes the job's record, once the caller has cleaned up.
func (p *Process) Close() {
	p.notes.Close()
	if p.record != nil {
		removeRecord(p.recordPath)
		p.record.Close()
	}
}
