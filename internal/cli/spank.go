package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/kballard/go-shellquote"

	"gorun/internal/external/stub"
	"gorun/internal/rank/preload"
	"gorun/internal/rank/setup"
	"gorun/internal/rank/wrapper"
	"gorun/internal/spec"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/exitcode"
	"gorun/internal/sys/reexec"
)

// This file answers the Slurm plugin, whose source is in /spank. It does what `gorun exec` does, but tells the
// plugin the result instead of becoming the program.

// The plugin reads the answer from the first of these descriptors, and passes the task's standard output as the second.
const answerDescriptor, stdoutDescriptor = 3, 4

// The arguments are how long to wait for the node's other tasks, the user's flags as one word, and the task's command.
var _ = reexec.Define("spank", func(args []string) error {
	if len(args) < 3 {
		return errors.New("this role is for the Slurm plugin")
	}
	syscall.CloseOnExec(answerDescriptor)
	syscall.CloseOnExec(stdoutDescriptor)
	s := System{Environ: os.Environ(), Stdout: os.Stdout, Stderr: os.Stderr}
	a, err := s.answerPlugin(args[0], args[1], args[2:])
	if err != nil {
		s.say(err.Error())
		a = nil
		a.Refused(exitcode.Refused)
	}
	_, err = os.NewFile(answerDescriptor, "the plugin's pipe").Write(a)
	return err
})

func (s System) answerPlugin(siblingWait, flags string, command []string) (a stub.Answer, err error) {
	words, err := pluginFlags(flags)
	if err != nil {
		return nil, fmt.Errorf("--gorun=%.80q: %w", flags, err)
	}
	args := slices.Concat([]string{"--sibling-wait", siblingWait}, words, []string{"--"}, command)
	err = s.asExternalRank(spec.Exec, args, func(s System, r externalRank) error {
		launch, err := s.prepareTask(r)
		if err != nil {
			return err
		}
		err = a.Bind(r.Mask, r.Memory)
		a.Change(environ.Changes(s.Environ, setup.AsTask(environ.Forget(s.Environ), launch.Env)))
		a.Placed()
		return err
	})
	return a, err
}

// pluginFlags splits the value of --gorun into words. Quotes group them, and nothing is expanded.
func pluginFlags(text string) ([]string, error) {
	words, err := shellquote.Split(text)
	if err != nil {
		return nil, err
	}
	line, err := spec.Scan(spec.Exec, words)
	switch {
	case err != nil:
		return nil, err
	case len(line.Segments[0].Args) > 0 || slices.Contains(words, "--"):
		return nil, errors.New("the value is on, off, or flags of `gorun exec`")
	case line.Has("help") || line.Has("version"):
		return nil, errors.New("that flag places nothing; give it to gorun itself")
	}
	return words, nil
}

// prepareTask is prepare for a command that Slurm runs as it stands.
func (s System) prepareTask(r externalRank) (wrapper.Launch, error) {
	program := &r.job.Programs[0]
	if len(program.Wrap) > 0 {
		return wrapper.Launch{}, fmt.Errorf("the Slurm plugin cannot put %s before the program; `srun %s` can",
			program.Wrap[0], spec.Exec)
	}
	if !program.NoPreload && preload.EndsWithProcess() {
		program.NoPreload = true
		if r.Position.Rank == 0 {
			s.warn("the Slurm plugin cannot preload a library whose path has a blank, a colon or a $")
		}
	}
	stdout := os.NewFile(stdoutDescriptor, "the task's output")
	launch, err := s.prepare(r, stdout)
	if errors.As(err, new(programError)) {
		// The command is the file of --multi-prog, or Slurm is about to say what is wrong with it.
		program.Args = []string{"/bin/sh"}
		return s.prepare(r, stdout)
	}
	return launch, err
}
