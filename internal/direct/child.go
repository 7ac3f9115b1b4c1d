package direct

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/term"

	"gorun/internal/lazy"
	"gorun/internal/sys/descriptor"
	"gorun/internal/sys/exitcode"
)

// A child is the launcher, while gorun stays.
type child struct {
	*exec.Cmd
	failures failureReader
}

// start must be called on a thread that outlives the child, which is sent SIGTERM when that thread ends.
func (l *Launch) start(env []string) (*child, error) {
	c := &child{Cmd: exec.Command(l.Path, l.Args...)}
	c.Args[0], c.Env, c.Stdin, c.Stdout, c.Stderr = l.name(), env, os.Stdin, os.Stdout, os.Stderr
	c.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	if l.job.MergeStderr {
		c.Stderr = os.Stdout
	}
	if l.slurm == nil {
		return c, c.Start()
	}
	// srun answers most signals by killing its tasks, so it must get none that are meant for gorun's process group.
	c.SysProcAttr.Setsid, c.Stderr = true, io.MultiWriter(&c.failures, c.Stderr)
	if term.IsTerminal(syscall.Stdin) { // outside the terminal's session, srun would read in the background too
		c.Stdin = nil
		input, err := c.StdinPipe()
		if err != nil {
			return nil, err
		}
		go func() {
			_, _ = io.Copy(input, descriptor.InForeground{Reader: os.Stdin}) // srun may end first
			input.Close()
		}()
	}
	return c, c.Start()
}

func (c *child) signal(sig syscall.Signal) {
	_ = c.Process.Signal(sig) // it may be exiting
}

// end returns the exit status of a launcher that has ended, as an error without words, since it has had its say.
func (c *child) end() error {
	switch status, _ := c.ProcessState.Sys().(syscall.WaitStatus); {
	case status.Signaled():
		return &exitcode.Error{Status: exitcode.SignalBase + int(status.Signal())}
	case status.ExitStatus() == 0:
		return nil
	case c.failures.first != 0:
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
	seen := slices.Concat(r.unfinished, text)
	if at := bytes.Index(seen, []byte("srun: error: ")); at >= 0 {
		if match := failedTask().FindSubmatch(seen[at:]); match != nil {
			r.first = statusOf(string(match[1]), strings.TrimSpace(string(match[2])))
		}
	}
	r.unfinished = seen[max(bytes.LastIndexByte(seen, '\n')+1, len(seen)-longestMessage):]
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
