package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	// hangLimit serves only to end a test that hangs, so it is far above what a loaded or emulated machine needs.
	hangLimit = 2 * time.Minute
	// pipeGrace is how long a finished command's descendants may keep its output open.
	pipeGrace    = 15 * time.Second
	pollInterval = 10 * time.Millisecond
)

// A Process is a command running in the background. It is killed when the test ends.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr transcript
	done           chan struct{}
	err            error // valid once done is closed
}

// Start starts the command in a process group of its own.
func (c *Cmd) Start() *Process {
	c.t.Helper()
	p := &Process{t: c.t, cmd: c.Exec, done: make(chan struct{})}
	if p.cmd.Stdout == nil {
		p.cmd.Stdout = &p.stdout
	}
	if p.cmd.Stderr == nil {
		p.cmd.Stderr = &p.stderr
	}
	if p.cmd.SysProcAttr == nil {
		p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	}
	p.cmd.WaitDelay = pipeGrace
	if err := p.cmd.Start(); err != nil {
		c.t.Fatalf("%s: %v", p.cmd, err)
	}
	go func() {
		p.err = p.cmd.Wait()
		close(p.done)
	}()
	c.t.Cleanup(p.kill)
	return p
}

// PID returns the id of the process.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// PeakKiB returns the most memory that the running process has had resident. It reads /proc, because the figure that
// wait gives would include the memory that the process shared with its parent before the exec.
func (p *Process) PeakKiB() int {
	p.t.Helper()
	peak := PeakKiB(p.PID())
	if peak == 0 {
		p.t.Fatalf("the process has ended\n%s", p.result())
	}
	return peak
}

// PeakKiB is Process.PeakKiB for any process. It returns 0 if the process has ended.
func PeakKiB(pid int) (peak int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(rest, &peak)
	return peak
}

// Stdout returns the standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns the standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Signal sends a signal to the process alone, not to its group.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatalf("sending %v: %v\n%s", signal, err, p.result())
	}
}

// AwaitStdout waits until text has appeared count times on the standard output.
func (p *Process) AwaitStdout(text string, count int) {
	p.t.Helper()
	seen := func() bool { return strings.Count(p.Stdout(), text) >= count }
	if !poll(func() bool { return seen() || p.ended() }) || !seen() {
		p.t.Fatalf("%q did not appear %d times\n%s", text, count, p.result())
	}
}

// Wait waits for the command to end, and fails the test if it hangs.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(hangLimit):
		p.t.Fatalf("still running after %v\n%s", hangLimit, p.result())
	}
	if exit := (*exec.ExitError)(nil); p.err != nil && !errors.As(p.err, &exit) {
		p.t.Fatalf("%v\n%s", p.err, p.result())
	}
	return p.result()
}

func (p *Process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *Process) kill() {
	if !p.ended() {
		_ = syscall.Kill(-p.PID(), syscall.SIGKILL) // fails only if there is no such group any more
		_ = p.cmd.Process.Kill()
		<-p.done
	}
}

func (p *Process) result() Result {
	r := Result{Stdout: p.Stdout(), Stderr: p.Stderr(), Status: -1, t: p.t, command: p.cmd.String()}
	if p.ended() {
		r.Status = p.cmd.ProcessState.ExitCode()
		if status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			r.Status = 128 + int(status.Signal())
		}
	}
	return r
}

// Await waits until a condition holds, and fails the test if it never does.
func Await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	if !poll(condition) {
		t.Fatalf("waited %v for %s", hangLimit, what)
	}
}

// RaiseLimit is for a test in which one of gorun's own time limits must expire, but only after the job has reached
// some state. It calls attempt with 1 second, then 2, 4 and so on, until attempt reports that the job got there.
func RaiseLimit(t testing.TB, what string, attempt func(seconds string) bool) {
	t.Helper()
	for limit := time.Second; limit < hangLimit; limit *= 2 {
		if attempt(fmt.Sprint(limit.Seconds())) {
			return
		}
	}
	t.Fatalf("no limit was long enough for %s", what)
}

func poll(condition func() bool) bool {
	for deadline := time.Now().Add(hangLimit); !condition(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// A Result is what a command did.
type Result struct {
	Stdout, Stderr string
	// Status is as a shell reports it: 128 plus the signal if one ended the command.
	Status int

	t       testing.TB
	command string
}

// WantStatus ends the test unless the command had this status.
func (r Result) WantStatus(status int) Result {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("want status %d\n%s", status, r)
	}
	return r
}

// WantStderr fails the test unless the standard error contains every one of the texts.
func (r Result) WantStderr(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.Stderr, text) {
			r.t.Errorf("want %q on stderr\n%s", text, r)
		}
	}
	return r
}

// WantSilence fails the test if anything was printed on the standard error.
func (r Result) WantSilence() {
	r.t.Helper()
	if r.Stderr != "" {
		r.t.Errorf("want nothing on stderr\n%s", r)
	}
}

// WantLines fails the test unless the lines of the standard output, once sorted, are these.
func (r Result) WantLines(want ...string) {
	r.t.Helper()
	got := strings.Split(strings.TrimSuffix(r.Stdout, "\n"), "\n")
	slices.Sort(got)
	if !slices.Equal(got, want) {
		r.t.Errorf("want the lines %q in any order\n%s", want, r)
	}
}

// String describes the run for a failure message.
func (r Result) String() string {
	return fmt.Sprintf("command: %s\nstatus: %d\nstdout:\n%s\nstderr:\n%s", r.command, r.Status, r.Stdout, r.Stderr)
}

// A transcript collects output that may be read while it is being written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(data)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// Hostname returns this machine's name, as gorun's messages give it.
func Hostname() string {
	name, err := os.Hostname()
	must(err)
	return name
}
