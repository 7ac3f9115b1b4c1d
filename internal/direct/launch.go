package direct

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"gorun/internal/direct/mpitype"
	"gorun/internal/direct/task"
	"gorun/internal/observe"
	"gorun/internal/observe/summary"
	"gorun/internal/planner"
	"gorun/internal/spec"
	"gorun/internal/spec/srunline"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/exitcode"
	"gorun/internal/sys/process"
)

// A Launch is a command of the site's launcher that starts a job's ranks.
type Launch struct {
	Path      string
	Args, Env []string
	Warnings  []string

	job *spec.Spec
	// order is nil if the tasks run nothing of gorun's.
	order *task.Order
	// layout is nil if the launcher lays the job out.
	layout *planner.Layout
}

// pathOnNodes returns where the tasks find gorun.
func pathOnNodes(job *spec.Spec) (string, error) {
	self, err := os.Executable()
	if path := job.AgentPath; srunline.IsFlag(path) || path == ":" {
		return "", fmt.Errorf("--agent-path %.80q could be taken for an option", path)
	}
	return cmp.Or(job.AgentPath, self), err
}

func (l *Launch) useMPI(first *srunline.Part, mpi mpitype.Choice) {
	slog.Debug("MPI", "plugin", cmp.Or(mpi.Type, "srun's default"), "because", mpi.Why)
	if mpi.Type != "" && !first.Has("mpi") {
		first.Prepend(srunline.With("mpi", mpi.Type))
	}
	if mpi.Warning != "" {
		l.Warnings = append(l.Warnings, mpi.Warning)
	}
}

func isWatched(job *spec.Spec) bool {
	return len(job.Observers) > 0 || job.Timeout > 0 || job.StackTraces
}

// NeedsGorun reports whether gorun has to stay while the job runs. If not, the caller can Exec.
func (l *Launch) NeedsGorun() bool { return l.layout != nil || isWatched(l.job) }

// environ completes the order, and returns the launcher's environment with it.
func (l *Launch) environ(watch *task.Watch) ([]string, error) {
	slog.Debug("starting ranks", "command", l.Path+" "+strings.Join(l.Args, " "))
	if l.order == nil {
		return l.Env, nil
	}
	_, summarized := l.job.Observers[summary.Name]
	l.order.Watch, l.order.Quiet, l.order.Notes = watch, l.job.Quiet, l.job.Notes || summarized
	l.order.ReportBindings = l.order.ReportBindings || l.job.ReportBindings
	variables, err := l.order.Variables()
	return append(environ.WithoutPrefixes(l.Env, task.Prefix), variables...), err
}

// Exec replaces gorun with the launcher, whose signals, streams and exit status are then the job's. last is called
// just before. Exec returns only if it fails.
func (l *Launch) Exec(last func()) error {
	env, err := l.environ(nil)
	if err != nil {
		return err
	}
	mask, err := process.Mask(os.Getpid())
	if err != nil {
		return err
	}
	last()
	return fmt.Errorf("cannot run %s: %w", l.Path, process.Exec(l.Path, append([]string{l.name()}, l.Args...), env, mask))
}

func (l *Launch) name() string { return filepath.Base(l.Path) }

// A User is how Run speaks to whoever started the job, and hears from them.
type User struct {
	Signals <-chan os.Signal
	// Say must not block.
	Say       func(message string)
	Concluded func(observe.Name, observe.Conclusion) error
}

// Run runs the launcher as a child, with gorun's own streams, and returns the job's end.
func (l *Launch) Run(user User) error {
	m, err := newMonitor(l, user)
	if err != nil {
		return err
	}
	defer m.close()
	child := exec.Command(l.Path, l.Args...)
	child.Args[0], child.Stdin, child.Stdout, child.Stderr = l.name(), os.Stdin, os.Stdout, os.Stderr
	if l.job.MergeStderr {
		child.Stderr = os.Stdout
	}
	if child.Env, err = l.environ(m.watch); err != nil {
		return err
	}
	runtime.LockOSThread() // the child gets its signal when the thread that forked it ends
	defer runtime.UnlockOSThread()
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	if err := child.Start(); err != nil {
		return err
	}
	return m.run(child)
}

// passOn gives the launcher a signal that gorun got. The two are in one process group, so that the launcher can read the
// terminal, and the terminal's own signals reach both.
func passOn(child *exec.Cmd, sig os.Signal) {
	fromKeyboard := sig == syscall.SIGINT || sig == syscall.SIGQUIT || sig == syscall.SIGTSTP
	if !fromKeyboard || !hasTerminal() {
		_ = child.Process.Signal(sig) // it may be exiting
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
	owner, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int32(owner) == int32(unix.Getpgrp())
}

// endOf returns the launcher's exit status as an error without words, since the launcher has had its say.
func endOf(child *exec.Cmd) error {
	status, _ := child.ProcessState.Sys().(syscall.WaitStatus)
	switch {
	case status.Signaled():
		return &exitcode.Error{Status: exitcode.SignalBase + int(status.Signal())}
	case status.ExitStatus() != 0:
		return &exitcode.Error{Status: status.ExitStatus()}
	}
	return nil
}
