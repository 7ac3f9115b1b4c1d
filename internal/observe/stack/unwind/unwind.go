// Package unwind reads the stacks of running ranks on this machine, with the programs of elfutils.
package unwind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"gorun/internal/observe/stack"
)

// Limit is the longest that anyone waits for stacks.
const Limit = 10 * time.Second

// atOnce is far more than there are idle CPUs, since the unwinders must get their share from ranks that poll.
const atOnce = 64

var errLate = errors.New("some stacks were not read in time")

// A reading is the outcome for the rank with an index.
type reading struct {
	index  int
	frames []located
	err    error
}

// Take returns the ranks' states and stacks, merged. A state that is given is kept. When ctx ends,
// it returns what it has.
func Take(ctx context.Context, ranks []stack.Rank) stack.Snapshot {
	var snapshot stack.Snapshot
	for _, rank := range ranks {
		rank.State = cmp.Or(rank.State, stateOf(rank.PID)) // before the unwinder disturbs it
		snapshot.Groups = append(snapshot.Groups, stack.Group{Ranks: []stack.Rank{rank}})
	}
	if _, err := exec.LookPath(unwinder); err != nil {
		snapshot.Problems = []string{"to see the ranks' stacks, install elfutils, which has " + unwinder}
		return stack.Merge(snapshot)
	}
	source := newSources()
	for _, r := range readAll(ctx, ranks, source) {
		snapshot.Groups[r.index].Frames = tidy(stack.Fold(source.expand(r.frames)))
		if r.err != nil {
			snapshot.Problems = append(snapshot.Problems, r.err.Error())
		}
	}
	if ctx.Err() != nil {
		snapshot.Problems = append(snapshot.Problems, errLate.Error())
	}
	return stack.Merge(snapshot)
}

func readAll(ctx context.Context, ranks []stack.Rank, source *sources) (readings []reading) {
	results, turns := make(chan reading, len(ranks)), make(chan struct{}, atOnce)
	for i, rank := range ranks {
		go func() {
			turns <- struct{}{}
			defer func() { <-turns }()
			frames, err := readStack(ctx, rank.PID)
			if err != nil {
				err = fmt.Errorf("cannot read some stacks: %w", err)
			}
			source.learn(ctx, rank.PID, frames)
			results <- reading{i, frames, err}
		}()
	}
	// An unwinder that waits for a dead file server outlasts even SIGKILL.
	abandoned := make(chan struct{})
	defer context.AfterFunc(ctx, func() { time.AfterFunc(100*time.Millisecond, func() { close(abandoned) }) })()
	for range ranks {
		select {
		case r := <-results:
			readings = append(readings, r)
		case <-abandoned:
			return readings
		}
	}
	return readings
}

// tidy drops the addresses that a line makes needless, so that they do not keep ranks apart.
func tidy(frames []stack.Frame) []stack.Frame {
	for i, frame := range frames {
		if frame.Line > 0 || frame.Offset == 0 && frame.Function != "" {
			frames[i].Module, frames[i].Offset = "", 0
		}
	}
	return frames
}
