// Package cli is the gorun command: its subcommands, messages and exit
// statuses. It is the only code that prints.
package cli

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"gorun/internal/cluster"
	"gorun/internal/phrase"
	"gorun/internal/spec"
	"gorun/internal/spec/standin"
	"gorun/internal/sys/environ"
)

// System is what the command has of its process.
type System struct {
	Environ        []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// link is the name by which gorun was started, if that is another launcher's.
	link string
	// flushTrace prints what is left of the trace of -v.
	flushTrace func()
}

// Main runs the command and returns its exit status. args[0] is the name that it was called by.
func Main(args []string, system System) int {
	forkInTurnIfDebugged()
	err := system.dispatch(filepath.Base(args[0]), args[1:])
	if err == nil {
		return 0
	}
	return system.end(err)
}

func (s System) dispatch(name string, args []string) error {
	var first string
	if standin.IsLinkName(name) {
		s.link = name // a first word such as "env" is then the user's program
	} else if len(args) > 0 {
		first = args[0]
	}
	switch first {
	case "exec":
		return s.asExternalRank(spec.Exec, args[1:], System.exec)
	case "env":
		return s.asExternalRank(spec.Env, args[1:], System.env)
	case "inspect":
		return s.inspect(args[1:])
	}
	// A TaskProlog or an outer gorun may have run, and what it set is not the user's wish.
	s.Environ = environ.Forget(s.Environ)
	if first == "plan" {
		return s.withJob(spec.Plan, args[1:], System.plan)
	}
	if first == "autotune" {
		runtime.UnlockOSThread()
		return s.withLine(spec.Autotune, args[1:], s.autotune)
	}
	return s.withJob(spec.Run, args, System.run)
}

// withLine scans the arguments and hands them to a subcommand, unless they ask for help or the version.
func (s System) withLine(mode spec.Mode, args []string, subcommand func(spec.CommandLine) error) error {
	line, err := s.scan(mode, args)
	switch {
	case err != nil:
		return err
	case line.Has("help"):
		return writeHelp(s.Stdout, line.Launcher.Version(s.Environ))
	case line.Has("version") && line.Launcher.IsLink && line.Srun != nil:
		// Scripts take all that srun prints for Slurm's version.
		_, err := io.WriteString(s.Stdout, line.Launcher.Version(s.Environ))
		return errors.Join(err, writeVersion(s.Stderr, ""))
	case line.Has("version"):
		return writeVersion(s.Stdout, line.Launcher.Version(s.Environ))
	}
	return subcommand(line)
}

// withJob reads a job for a cluster from the arguments, and hands it to a subcommand.
func (s System) withJob(
	mode spec.Mode, args []string, subcommand func(System, *cluster.Planner, *spec.Spec) error,
) error {
	return s.withLine(mode, args, func(line spec.CommandLine) error {
		planner := cluster.NewPlanner(line, s.Environ)
		job, err := planner.Build()
		if err != nil {
			return err
		}
		s.flushTrace = sync.OnceFunc(s.trace(job))
		defer s.flushTrace()
		if job.Direct.Line == nil {
			runtime.UnlockOSThread() // only an exec needs the main thread, and holding it slows every event
		}
		if isTerminal(s.Stderr) {
			planner.Waiting = func(hosts []string) {
				s.say(fmt.Sprintf("%d of %d hosts are ready; waiting for %s",
					len(job.Hosts)-len(hosts), len(job.Hosts), phrase.List(hosts)))
			}
		}
		return subcommand(s, planner, job)
	})
}

// say prints gorun's own words. If stderr is broken there is nowhere to report that.
func (s System) say(message string) {
	if message != "" {
		// A line that starts with a tab continues a message.
		lines := strings.NewReplacer("\n\t", "\n    ", "\n", "\ngorun: ").Replace(message)
		_, _ = fmt.Fprintf(s.Stderr, "gorun: %s\n", lines)
	}
}

func (s System) warn(warnings ...string) {
	for _, warning := range warnings {
		s.say("warning: " + warning)
	}
}

func (s System) advise(advice ...string) {
	for _, note := range advice {
		s.say("note: " + note)
	}
}
