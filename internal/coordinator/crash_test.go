package coordinator

import (
	"errors"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"gorun/internal/observe/crash"
	"gorun/internal/protocol"
	"gorun/internal/sys/exitcode"
)

func TestBlameForACrash(t *testing.T) {
	var (
		abort   = protocol.Aborted{Rank: 0, Code: 14}
		exit    = protocol.Exited{Rank: 0, Code: 14}
		segv    = protocol.Exited{Rank: 1, Signal: syscall.SIGSEGV, Crashed: true, HasStack: true}
		stack   = protocol.Observed{Report: crash.Answer{Rank: 1, Lines: []string{"relax"}}}
		crashed = "called MPI_Abort with code 14\n\trelax"
	)
	for name, test := range map[string]struct {
		noKill bool
		events []protocol.Event
		status int
		ending string
	}{
		"after an abort": {events: []protocol.Event{abort, exit, segv, stack}, status: 139, ending: crashed},
		"after an abort and a scheduler's signal": {
			events: []protocol.Event{abort, protocol.Signalled{Number: syscall.SIGTERM}, segv, stack},
			status: 139, ending: crashed,
		},
		"after an exit": {events: []protocol.Event{exit, segv}, status: 14, ending: "status 14"},
		"only the first crash": {
			events: []protocol.Event{
				protocol.Aborted{Rank: 2, Code: 14}, segv,
				protocol.Exited{Rank: 0, Signal: syscall.SIGBUS, Crashed: true}, stack,
			},
			status: 139, ending: crashed,
		},
		"a crash on the way out of an abort": {
			events: []protocol.Event{abort, protocol.Aborted{Rank: 1, Code: 2}, segv}, status: 14, ending: "code 14",
		},
		"a death that gorun may have caused": {
			events: []protocol.Event{abort, protocol.Exited{Rank: 1, Signal: syscall.SIGSEGV}},
			status: 14, ending: "code 14",
		},
		"a job that would survive the crash": {
			noKill: true, events: []protocol.Event{abort, segv}, status: 14, ending: "code 14",
		},
		"a failure that is no rank's": {
			events: []protocol.Event{protocol.Failed{Status: 127, Message: "not found"}, abort, segv},
			status: 127, ending: "not found",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				steps := []step{{event: protocol.Prepared{}}}
				for _, event := range append(test.events, protocol.Stopped{}, protocol.Drained{}) {
					steps = append(steps, step{event: event})
				}
				job := Job{Layout: onOneNode(3), Notice: func(notice string) { t.Errorf("a notice: %s", notice) }}
				job.NoKill = test.noKill
				_, err := runSteps(t, job, steps)
				failure, ok := errors.AsType[*exitcode.Error](err)
				if !ok || failure.Status != test.status || !strings.HasSuffix(failure.Message, test.ending) {
					t.Errorf("got %#v, want status %d and a message that ends in %q", err, test.status, test.ending)
				}
			})
		})
	}
}
