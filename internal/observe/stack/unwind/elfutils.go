package unwind

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"

	"gorun/internal/sys/environ"
)

// elfutils prepares one of its programs, which must not ask a debuginfod server or answer in another language.
func elfutils(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = environ.Set(environ.Unset(os.Environ(), "DEBUGINFOD_URLS", "LD_PRELOAD"), "LC_ALL=C")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C or Ctrl-Z must not catch it with a rank stopped
	return cmd
}

// despiteSIGTERM runs a program again if that signal ends it. A scheduler that cancels a job sends it to every
// process, node by node, so it can arrive here after another node's signal has led to a request for stacks.
func despiteSIGTERM(run func() ([]byte, error)) (output []byte, err error) {
	const tries = 3
	for range tries {
		if output, err = run(); !endedBySIGTERM(err) {
			break
		}
	}
	return output, err
}

func endedBySIGTERM(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return false
	}
	status, _ := exit.Sys().(syscall.WaitStatus)
	return status.Signaled() && status.Signal() == syscall.SIGTERM
}
