package coordinator

import (
	"errors"
	"strings"
	"testing"

	"gorun/internal/protocol"
	"gorun/internal/sys/exitcode"
	"gorun/placement"
)

func TestRankTableFailures(t *testing.T) {
	type step func(*rankTable) error
	initialize := func(rank placement.RankID) step {
		return func(l *rankTable) error { return l.initialize(rank) }
	}
	finalize := func(rank placement.RankID) step {
		return func(l *rankTable) error { l.finalize(rank); return nil }
	}
	exit := func(rank placement.RankID) step {
		return func(l *rankTable) error { return l.exit(protocol.Exited{Rank: rank}) }
	}
	abort := func(code int) step {
		return func(l *rankTable) error { return l.abort(protocol.Aborted{Rank: 1, Code: code}) }
	}

	for name, test := range map[string]struct {
		steps  []step // only the last may end the job
		status int
		cause  string
	}{
		"no MPI": {[]step{exit(1), exit(0)}, 0, ""},
		"all finalize": {
			[]step{initialize(0), initialize(1), finalize(1), exit(1), finalize(0), exit(0)}, 0, "",
		},
		"no finalize":       {[]step{initialize(0), initialize(1), exit(1)}, 1, "MPI_Finalize"},
		"second program":    {[]step{initialize(1), finalize(1), initialize(1), exit(1)}, 1, "MPI_Finalize"},
		"exits after init":  {[]step{initialize(0), exit(1)}, 1, "MPI_Init"},
		"exits before init": {[]step{exit(1), initialize(0)}, 1, "MPI_Init"},
		"abort":             {[]step{abort(42)}, 42, "code 42"},
		"abort with -1":     {[]step{abort(-1)}, 255, "code -1"},
		"abort with 256":    {[]step{abort(256)}, 1, "code 256"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newRankTable(&placement.Plan{
				Nodes: []placement.PlannedNode{{Node: placement.Node{Name: "a"}}, {Node: placement.Node{Name: "b"}}},
				Ranks: []placement.Rank{{}, {ID: 1, Node: 1}},
			})
			var err error
			for i, step := range test.steps {
				if err = step(l); err != nil && (i < len(test.steps)-1 || test.status == 0) {
					t.Fatalf("step %d ended the job: %v", i, err)
				}
			}
			if test.status == 0 {
				return
			}
			failure, ok := errors.AsType[*exitcode.Error](err)
			if !ok || failure.Status != test.status || !strings.HasPrefix(failure.Message, "rank 1 on b ") ||
				!strings.Contains(failure.Message, test.cause) {
				t.Errorf("got %#v, want status %d, rank 1 on b and %q", err, test.status, test.cause)
			}
		})
	}
}
