// Package exitcode holds gorun's exit statuses, which scripts rely on.
package exitcode

import (
	"errors"
	"slices"
	"syscall"

	"gorun/internal/sys/process"
)

// The statuses that are not a rank's own.
const (
	Failed        = 1
	Misplaced     = 123
	TimedOut      = 124
	Refused       = 125 // gorun itself refuses or fails
	NotExecutable = 126
	NotFound      = 127
	SignalBase    = 128
)

// Crashes are the signals that no program ends itself with on purpose, as it may with SIGABRT.
var Crashes = []syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGKILL}

// EndedBy reports whether one of some signals has killed a process, or, to judge by its status, a shell's command.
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
