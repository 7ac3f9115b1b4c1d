package agent

import (
	"cmp"
	"os"
	"syscall"
	"time"

	"gorun/internal/observe/crash"
	"gorun/internal/protocol"
	"gorun/internal/rank/preload"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/process"
	"gorun/placement"
)

// startRanks prepares the next ranks while the group forks the last.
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

// startRank returns a function that waits for the start and records it, and must be called.
func (j *job) startRank(rank task) (finish func() error) {
	command, err := j.command(rank)
	begun := time.Now()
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
		j.running++
		j.pids[rank.ID] = started.PID
		j.cleanup.Started(started.PID)
		j.observe(rank, started.PID)
		j.measure(rank.ID, started.PID, begun)
		event := protocol.Started{Rank: rank.ID, PID: started.PID, Mask: started.Mask}
		if rank.ID == j.batch.StdinRank {
			event.Input = j.streams.stdin.address()
		}
		j.up.Report(event)
		return nil
	}
}

// command returns files for the caller to close, even with an error.
func (j *job) command(rank task) (process.Command, error) {
	env := environ.Set(rank.launch.Env, j.cleanup.Mark(), crash.Variable+"="+j.recordPath(rank.ID))
	env, pmi, pmiErr := j.batch.namespace.Attach(rank.ID, env)
	stdin, stdinErr := j.streams.input(rank.ID, rank.ID == j.batch.StdinRank)
	stdout, stdoutErr := j.streams.output(rank.ID, protocol.Stdout)
	stderr, stderrErr := j.streams.output(rank.ID, protocol.Stderr)
	return process.Command{
		Path:   rank.launch.Path,
		Args:   rank.launch.Args,
		Env:    j.withStackVariables(preload.WithStdout(env, stdout)),
		Dir:    rank.program.Dir,
		Files:  []*os.File{stdin, stdout, stderr, pmi},
		Mask:   rank.Mask,
		Memory: rank.Memory,
		Exited: func(status syscall.WaitStatus, totals syscall.Rusage) {
			end := endingOf(exited(rank.ID, status), totals)
			end.death = crash.Death{
				Program: rank.launch.Application, Directory: rank.program.Dir,
				Status: status, PeakBytes: totals.Maxrss << 10,
			}
			j.exits.Put(end)
		},
	}, cmp.Or(pmiErr, stdinErr, stdoutErr, stderrErr)
}

func exited(rank placement.RankID, status syscall.WaitStatus) protocol.Exited {
	if status.Signaled() {
		return protocol.Exited{Rank: rank, Signal: status.Signal()}
	}
	return protocol.Exited{Rank: rank, Code: status.ExitStatus()}
}
