package agent

import (
	"cmp"
	"os"
	"slices"
	"syscall"
	"time"

	"gorun/internal/agent/cleanup"
	"gorun/internal/lists"
	"gorun/internal/observe"
	"gorun/internal/protocol"
	"gorun/internal/rank/preload"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/process"
)

// startRanks starts the batch. It prepares the next ranks while the group is forking the previous ones.
func (j *job) startRanks() (err error) {
	var pending []func() error
	for localRank := 0; localRank < len(j.batch.tasks) && err == nil; localRank++ {
		pending = append(pending, j.startRank(j.batch.tasks[localRank]))
		if len(pending) > process.Backlog {
			err = pending[0]()
			pending = pending[1:]
		}
	}
	for _, finish := range pending {
		err = cmp.Or(err, finish())
	}
	return err
}

// startRank begins to start a rank. It returns a function that waits for the start and records it, and must be called.
func (j *job) startRank(rank task) (finish func() error) {
	watched := observe.Task{
		Rank: rank.Rank, Spare: j.batch.layout.Spare,
		Command: rank.launch.Path, Application: rank.launch.Application, Dir: rank.program.Dir,
	}
	command, err := j.command(rank, j.observers.Environ(watched, rank.launch.Env))
	watched.Begun = time.Now()
	var outcome func() (process.Started, error)
	if err == nil {
		outcome = j.group.Start(command)
	}
	return func() error {
		var started process.Started
		if outcome != nil {
			started, err = outcome()
		}
		for _, file := range command.Files {
			file.Close()
		}
		if err != nil {
			return rank.cannotStart(err)
		}
		watched.PID = started.PID
		j.started[rank.ID] = watched
		j.running[rank.ID] = true
		j.cleanup.Started(started.PID)
		j.observers.Started(watched, started.At, marksIn(command.Env))
		event := protocol.Started{Rank: rank.ID, PID: started.PID, Mask: started.Mask}
		if rank.ID == j.batch.StdinRank {
			event.Input = j.streams.stdin.inlet.address()
		}
		j.up.Report(event)
		return nil
	}
}

// marksIn picks the variables that tell a rank's environment from all others: its job, its world and its number.
func marksIn(env []string) []string {
	return lists.Filter(env, func(variable string) bool {
		return environ.StartsWith(variable, cleanup.MarkVariable+"=", "PMIX_NAMESPACE=", "GORUN_RANK=")
	})
}

// command describes a rank's process. The caller must close the command's files, even after an error.
func (j *job) command(rank task, env []string) (process.Command, error) {
	var passed []int
	if j.batch.PassDescriptors {
		passed = j.inherited
	}
	var gap []*os.File // PMI's socket gets the first descriptor that is free
	for slices.Contains(passed, 3+len(gap)) {
		gap = append(gap, nil)
	}
	env, pmi, pmiErr := j.batch.namespace.Attach(rank.ID, environ.Set(env, j.cleanup.Mark()), 3+len(gap))
	readsInput := rank.ID == j.batch.StdinRank
	standard, exited, streamsErr := j.streams.connect(rank.ID, readsInput, j.batch.PTY)
	return process.Command{
		Path:     rank.launch.Path,
		Args:     rank.launch.Args,
		Env:      preload.WithStdout(env, standard[1]),
		Dir:      rank.program.Dir,
		Files:    slices.Concat(standard[:], gap, []*os.File{pmi}),
		Passed:   passed,
		Terminal: readsInput && j.batch.PTY != nil,
		Mask:     rank.Mask,
		Memory:   rank.Memory,
		Exited: func(status syscall.WaitStatus, totals syscall.Rusage) {
			exited()
			j.exits.Put(observe.ExitOf(observe.Task{Rank: rank.Rank}, status, totals))
		},
	}, cmp.Or(pmiErr, streamsErr)
}
