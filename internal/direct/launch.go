package direct

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"gorun/internal/direct/mpitype"
	"gorun/internal/direct/task"
	"gorun/internal/lists"
	"gorun/internal/observe"
	"gorun/internal/planner"
	"gorun/internal/scheduler"
	"gorun/internal/spec"
	"gorun/internal/spec/srunline"
	"gorun/internal/sys/environ"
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
	// slurm is set if gorun has written srun's line, and so stands between the user and srun: the job then gets
	// signals, and gives its status, as under gorun's own start. Any other launcher is in gorun's process group.
	slurm *scheduler.Commands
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

// isWatched reports whether each node's server stays with its tasks. Under --lend, it has files to remove after them.
func isWatched(job *spec.Spec) bool {
	return len(job.Observers) > 0 || job.Timeout > 0 || job.StackTraces || job.Programs[0].Lend
}

// NeedsGorun reports whether gorun has to stay while the job runs. If not, the caller can Exec.
func (l *Launch) NeedsGorun() bool { return l.layout != nil || isWatched(l.job) }

// environ completes the order, and returns the launcher's environment with it.
func (l *Launch) environ(watch *task.Watch) ([]string, error) {
	slog.Debug("starting ranks", "command", l.Path+" "+strings.Join(l.Args, " "))
	if l.order == nil {
		return l.Env, nil
	}
	l.order.Watch, l.order.Quiet, l.order.Notes = watch, l.job.Quiet, l.job.ShowsNotes()
	l.order.Verbose = l.job.Verbose
	l.order.ReportBindings = l.order.ReportBindings || l.job.ReportBindings
	variables, err := l.order.Variables()
	return append(lists.Map(environ.WithoutPrefixes(l.Env, task.Prefix), task.HidePreloads), variables...), err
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
	err = process.Exec(l.Path, append([]string{l.name()}, l.Args...), env, mask)
	return fmt.Errorf("cannot run %s: %w", l.Path, err)
}

func (l *Launch) name() string { return filepath.Base(l.Path) }

// A User is how Run speaks to whoever started the job, and hears from them.
type User struct {
	Signals <-chan os.Signal
	// SchedulerKills says that a scheduler will follow up a signal to end, so that gorun need not.
	SchedulerKills bool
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
	env, err := l.environ(m.watch)
	if err != nil {
		return err
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if m.child, err = l.start(env); err != nil {
		return fmt.Errorf("cannot run %s: %w", l.Path, err)
	}
	return m.run()
}
