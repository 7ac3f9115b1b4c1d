package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"gorun/internal/observe/stack"
	"gorun/internal/observe/stack/query"
	"gorun/internal/observe/stack/unwind"
	"gorun/internal/observe/verify"
	"gorun/internal/sys/procfs"
)

// An Answer waits for the stacks that a gorun was asked for.
type Answer func() (stack.Snapshot, error)

// AskForStacks asks a gorun in the background, so that its agents read the stacks while the tree is being watched.
func AskForStacks(pid int) Answer {
	answer := sync.OnceValues(func() (stack.Snapshot, error) {
		if stat, _ := procfs.ProcessStat(pid); stat.State == 'T' {
			return stack.Snapshot{}, errors.New("it is stopped")
		}
		return query.Ask(pid)
	})
	go answer() //nolint:errcheck // its next caller gets the error
	return answer
}

// AddStacks takes the stacks of all nodes if the process is a gorun of this user. Otherwise it reads the stacks of
// the ranks in the tree.
func (r *Result) AddStacks(pid int, answer Answer) {
	snapshot, err := answer()
	if err == nil && !r.byGorun { // ssh or srun has started all the ranks, and the launcher must not pass for one
		r.Report = verify.Report{}
	}
	if err != nil {
		if !errors.Is(err, query.ErrNoJob) {
			r.Warnings = append(r.Warnings, fmt.Sprintf(
				"process %d does not answer (%v), so the stacks are only this node's", pid, err))
		}
		ctx, cancel := context.WithTimeout(context.Background(), unwind.Limit)
		defer cancel()
		snapshot = unwind.Take(ctx, r.programs)
	}
	r.Stacks, r.Warnings = &snapshot, append(r.Warnings, snapshot.Problems...)
}

// WriteJSON writes the report, with the stacks if they were read.
func (r *Result) WriteJSON(w io.Writer) error {
	if r.Stacks == nil {
		return r.Report.WriteJSON(w)
	}
	stacks, err := r.Stacks.JSON()
	if err != nil {
		return err
	}
	return r.Report.WriteJSONWithStacks(w, stacks)
}
