// Package unwind reads the stacks of running ranks on this machine, with the programs of elfutils.
package unwind

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"gorun/internal/observe"
	"gorun/internal/observe/sample"
	"gorun/internal/observe/stack"
	"gorun/placement"
)

// Limit is the longest that anyone waits for stacks.
const Limit = observe.LongestAnswer

// atOnce is how many unwinders run at a time. That is far more than there are idle CPUs, since the unwinders must
// win their share of the CPUs from ranks that poll.
const atOnce = 64

var errLate = errors.New("some stacks were not read in time")

// A Target is the process that runs a rank's program.
type Target struct {
	Rank    placement.RankID
	Host    string
	Process sample.Process
	// paused says that the process was running, and has been stopped only for its stack to be read.
	paused bool
}

// describe returns the target with its present state.
func (t Target) describe() stack.RankState {
	state := running
	if !t.paused {
		state = stateOf(t.Process.Identity)
	}
	return stack.RankState{
		ID: int(t.Rank), Host: t.Host, PID: t.Process.PID, Program: t.Process.Program(), State: state,
	}
}

// A reading is the outcome for the target at an index.
type reading struct {
	index  int
	frames []located
	err    error
}

// Take returns the targets' states and stacks, merged. When ctx ends, it returns what it has read so far.
func Take(ctx context.Context, targets []Target) stack.Snapshot {
	var snapshot stack.Snapshot
	for _, target := range targets { // before the unwinder disturbs their states
		snapshot.Groups = append(snapshot.Groups, stack.Group{Ranks: []stack.RankState{target.describe()}})
	}
	if _, err := exec.LookPath(unwinder); err != nil {
		snapshot.Problems = []string{"to see the ranks' stacks, install elfutils, which has " + unwinder}
		return stack.Merge(snapshot)
	}
	source := newSources()
	for _, r := range readAll(ctx, targets, source) {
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

func readAll(ctx context.Context, targets []Target, source *sources) (readings []reading) {
	results, turns := make(chan reading, len(targets)), make(chan struct{}, atOnce)
	for i, target := range targets {
		go func() {
			turns <- struct{}{}
			defer func() { <-turns }()
			frames, err := readStack(ctx, target.Process.Identity)
			if err != nil {
				err = fmt.Errorf("cannot read some stacks: %w", err)
			}
			source.learn(ctx, target.Process.PID, frames)
			results <- reading{i, frames, err}
		}()
	}
	// An unwinder that waits for a dead file server outlasts even SIGKILL.
	abandoned := make(chan struct{})
	defer context.AfterFunc(ctx, func() { time.AfterFunc(100*time.Millisecond, func() { close(abandoned) }) })()
	for range targets {
		select {
		case r := <-results:
			readings = append(readings, r)
		case <-abandoned:
			return readings
		}
	}
	return readings
}

// tidy drops the address of each frame whose source line is known, so that ranks at one line are merged.
func tidy(frames []stack.Frame) []stack.Frame {
	for i, frame := range frames {
		if frame.Line > 0 || frame.Offset == 0 && frame.Function != "" {
			frames[i].Module, frames[i].Offset = "", 0
		}
	}
	return frames
}
