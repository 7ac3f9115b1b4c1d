package direct

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"gorun/internal/lazy"
	"gorun/internal/sys/exitcode"
)

// A child is the launcher, while gorun stays. The two are in one process group, so that the launcher can read the
// terminal, whose signals therefore reach both.
type child struct {
	*exec.Cmd
	failures failureReader
}

// start must be called on a thread that outlives the child, which is sent SIGTERM when that thread ends.
func (l *Launch) start(env []string) (*child, error) {
	c := &child{Cmd: exec.Command(l.Path, l.Args...)}
	c.Args[0], c.Env, c.Stdin, c.Stdout, c.Stderr = l.name(), env, os.Stdin, os.Stdout, os.Stderr
	if l.job.MergeStderr {
		c.Stderr = os.Stdout
	}
	if l.step != nil {
		c.Stderr, c.WaitDelay = io.MultiWriter(&c.failures, c.Stderr), lastWords
	}
	c.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	return c, c.Start()
}

// passOn gives the launcher a signal that gorun got, unless the terminal has.
func (c *child) passOn(sig syscall.Signal) {
	fromKeyboard := sig == syscall.SIGINT || sig == syscall.SIGQUIT || sig == syscall.SIGTSTP
	if !fromKeyboard || !hasTerminal() {
		_ = c.Process.Signal(sig) // it may be exiting
	}
	if sig == syscall.SIGTSTP {
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // a process may always signal itself
	}
}

// hasTerminal reports whether this process is in the foreground of a terminal.
func hasTerminal() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	owner, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int(owner) == unix.Getpgrp()
}

// end returns the exit status of a launcher that has ended, as an error without words, since it has had its say.
func (c *child) end() error {
	switch status, _ := c.ProcessState.Sys().(syscall.WaitStatus); {
	case status.Signaled():
		return &exitcode.Error{Status: exitcode.SignalBase + int(status.Signal())}
	case status.ExitStatus() == 0:
		return nil
	case c.failures.first != 0 && exitcode.EndedBy(0, status.ExitStatus(), syscall.SIGTERM, syscall.SIGKILL):
		return &exitcode.Error{Status: c.failures.first}
	default:
		return &exitcode.Error{Status: status.ExitStatus()}
	}
}

// A failureReader finds the status of the first task to fail in srun's messages. srun's own status is the highest,
// which is usually that of the tasks that it has then ended.
type failureReader struct {
	first int
	// unfinished is the end of a line that has yet to be completed.
	unfinished []byte
}

var failedTask = lazy.Regexp(`srun: error: \S+: tasks? [\d,-]+: (?:Exited with exit code (\d+)|([^(\n]+)).*\n`)

func (r *failureReader) Write(text []byte) (int, error) {
	const longestMessage = 4096
	if r.first != 0 {
		return len(text), nil
	}
	seen := append(r.unfinished, text...)
	if at := bytes.Index(seen, []byte("srun: error: ")); at >= 0 {
		if match := failedTask().FindSubmatch(seen[at:]); match != nil {
			r.first = statusOf(string(match[1]), strings.TrimSpace(string(match[2])))
		}
	}
	r.unfinished = append(r.unfinished[:0], seen[max(bytes.LastIndexByte(seen, '\n')+1, len(seen)-longestMessage):]...)
	return len(text), nil
}

// statusOf takes an exit code, or else the C library's words for a signal. It returns 0 for other words.
func statusOf(code, signal string) int {
	for sig := syscall.SIGHUP; sig <= syscall.SIGSYS; sig++ {
		if strings.EqualFold(sig.String(), signal) {
			return exitcode.SignalBase + int(sig)
		}
	}
	status, _ := strconv.Atoi(code)
	return status
}
