package coordinator

import (
	"os"
	"syscall"
	"time"

	"gorun/internal/protocol"
)

// suspension is the state of a Ctrl-Z. The ranks stop first and then this process, which is what the shell sees.
type suspension struct {
	// awaited counts the agents that have yet to say that their ranks have stopped.
	awaited int
	// due ends the wait for them, since one that has no ranks left, or is cut off, never answers.
	// It is nil unless a suspension is under way.
	due         <-chan time.Time
	stopProcess func()
}

func stopProcess() {
	_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // a process may always signal itself
}

func (s *suspension) begin(agents agents, nodes int) {
	s.awaited, s.due = nodes, time.After(linger)
	agents.Broadcast(protocol.Suspend{})
}

func (s *suspension) onSuspended() {
	if s.awaited--; s.awaited == 0 && s.due != nil {
		s.complete()
	}
}

func (s *suspension) cancel() { s.due = nil }

func (s *suspension) complete() {
	s.due = nil
	s.stopProcess()
}
