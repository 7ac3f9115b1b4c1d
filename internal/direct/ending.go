package direct

import (
	"cmp"
	"os"
	"slices"
	"syscall"
	"time"

	"gorun/internal/observe/stack"
	"gorun/internal/observe/stack/unwind"
	"gorun/internal/phrase"
	"gorun/internal/protocol"
	"gorun/internal/settings"
	"gorun/internal/sys/exitcode"
	"gorun/internal/sys/signals"
)

// This file takes signals and a timeout to the ranks.

// fromKeyboard are the signals that a terminal sends to the whole process group, and so to a launcher in it.
var fromKeyboard = []syscall.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTSTP}

func (m *monitor) onSignal(sig syscall.Signal) {
	if m.slurm != nil && signals.Ends(sig) {
		switch {
		case m.cause != nil && sig == syscall.SIGINT:
			m.kill()
			return
		case m.cause != nil: // timeout(1) signals both a process and its group
			return
		case !m.SchedulerKills || m.job.Grace != nil:
			m.allowGrace()
		}
		m.cause = &exitcode.Error{
			Status: exitcode.SignalBase + int(sig), Message: "the job was ended by " + phrase.Signal(sig),
		}
	}
	switch {
	case sig == syscall.SIGTERM && m.job.StackTraces:
		m.showStacksThen(func() { m.deliver(sig) })
	case m.slurm != nil || !slices.Contains(fromKeyboard, sig):
		m.deliver(sig)
	}
	if sig == syscall.SIGTSTP {
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // a process may always signal itself
	}
}

// deliver takes a signal towards the ranks. Slurm may be slow to answer, so that goes on in the background.
func (m *monitor) deliver(sig syscall.Signal) {
	if m.slurm == nil || sig == syscall.SIGUSR1 || sig == syscall.SIGUSR2 { // srun passes these two on by itself
		m.child.signal(sig)
		return
	}
	if sig == syscall.SIGTSTP || sig == syscall.SIGCONT {
		return
	}
	go func() {
		if !m.slurm.SignalStep(m.child.Process.Pid, int(sig)) && signals.Ends(sig) {
			m.child.signal(syscall.SIGTERM)
		}
	}()
}

func (m *monitor) onTimeout() {
	m.cause = cmp.Or(m.cause, exitcode.Timeout(m.job.Timeout, m.running()))
	m.showStacksThen(func() {
		m.allowGrace()
		for _, id := range m.calling() {
			m.servers[id].send(protocol.Signal{Number: syscall.SIGTERM, Ends: true})
		}
		if m.connected == 0 {
			m.deliver(syscall.SIGTERM)
		}
	})
}

func (m *monitor) allowGrace() { m.grace = time.After(graceOf(m.job.Grace)) }

func graceOf(given *time.Duration) time.Duration {
	if given == nil {
		return settings.DefaultGrace
	}
	return *given
}

// killWait is how long the launcher has to end a job that it was told to kill. It is past Slurm's default KillWait.
const killWait = 40 * time.Second

// kill has the launcher kill the ranks. A reader that has stalled cannot hold gorun up for ever after that.
func (m *monitor) kill() {
	m.child.signal(syscall.SIGTERM)
	m.givenUp = cmp.Or(m.givenUp, time.After(killWait))
}

func (m *monitor) showStacksThen(goOn func()) {
	m.stacks.Take(m.calling(), unwind.Limit, func(snapshot stack.Snapshot) {
		if message := snapshot.Message(); message != "" {
			m.Say(message)
		}
		goOn()
	})
}
