// Package exitcode holds gorun's exit statuses, which scripts rely on.
package exitcode

import (
	"errors"
	"slices"
	"syscall"

	"gorun/internal/sys/process"
)

// These are the statuses that gorun gives, as opposed to those that it passes on from a rank.
const (
	Failed        = 1
	Misplaced     = 123
	TimedOut      = 124
	Refused       = 125 // gorun itself refuses or fails
	NotExecutable = 126
	NotFound      = 127
	SignalBase    = 128
)

// Crashes are the signals with which no program ends itself on purpose. SIGABRT is not among them, since abort raises
// it.
var Crashes = []syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGKILL}

// EndedBy reports whether a process was killed by one of the signals anyOf. killer is the signal that killed it, if
// any. Its exit status counts too, since a shell exits with SignalBase plus the signal that killed its command.
func EndedBy(killer syscall.Signal, status int, anyOf ...syscall.Signal) bool {
	return slices.ContainsFunc(anyOf, func(sig syscall.Signal) bool {
		return killer == sig || status == SignalBase+int(sig)
	})
}

// OfStart returns the status for a program that could not be started.
func OfStart(err error) int {
	switch {
	case errors.Is(err, process.ErrNotFound):
		return NotFound
	case errors.Is(err, process.ErrNotExecutable):
		return NotExecutable
	}
	return Refused
}
