package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"gorun/internal/observe"
	"gorun/internal/observe/builtin"
	"gorun/internal/output"
)

// reports are what a job's observers leave for the user when it has ended, in the order in which they are printed.
type reports []*report

type report struct {
	observer   observe.Name
	file       *os.File // nil unless the JSON is wanted
	conclusion observe.Conclusion
}

func (r *report) flag() string { return "--" + string(r.observer) + "-report" }

// open makes the files that the requests name, but leaves those that exist as they are.
func (all *reports) open(requests observe.Requests) (err error) {
	for _, observer := range builtin.Observers {
		path, wanted := requests[observer.Name]
		if !wanted {
			continue
		}
		r := &report{observer: observer.Name}
		if path != "" {
			if r.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666); err != nil {
				return fmt.Errorf("%s: %w", r.flag(), err)
			}
		}
		for _, earlier := range *all {
			if sameRegularFile(earlier.file, r.file) {
				return fmt.Errorf("%s and %s name the same file", earlier.flag(), r.flag())
			}
		}
		*all = append(*all, r)
	}
	return nil
}

// empty is the last step before a job starts, so that a job that is refused leaves an earlier report alone.
func (all *reports) empty(ranksOutput *output.Merger) error {
	for _, r := range *all {
		info, err := r.file.Stat()
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		if ranksOutput != nil && ranksOutput.WritesTo(info) {
			return fmt.Errorf("%s names a file that gets the ranks' output", r.flag())
		}
		if err := r.file.Truncate(0); err != nil {
			return fmt.Errorf("%s: %w", r.flag(), err)
		}
	}
	return nil
}

// sameRegularFile is false if either file is nil.
func sameRegularFile(a, b *os.File) bool {
	first, errA := a.Stat()
	second, errB := b.Stat()
	return errA == nil && errB == nil && first.Mode().IsRegular() && os.SameFile(first, second)
}

// keep writes nothing yet, since a report's file or reader may stall.
func (all *reports) keep(observer observe.Name, conclusion observe.Conclusion) error {
	for _, r := range *all {
		if r.observer == observer {
			r.conclusion = conclusion
		}
	}
	return nil
}

func (all *reports) save() (failures error) {
	for _, r := range *all {
		if r.file == nil || r.conclusion.WriteJSON == nil {
			continue
		}
		if err := errors.Join(r.conclusion.WriteJSON(r.file), r.file.Close()); err != nil {
			failures = errors.Join(failures, fmt.Errorf("cannot write the %s report: %w", r.observer, err))
		}
	}
	return failures
}

func (all *reports) show(w io.Writer, coloured bool) {
	for _, r := range *all {
		if r.conclusion.WriteText != nil {
			_ = r.conclusion.WriteText(w, coloured) // if the standard error is broken, there is nowhere to say so
		}
	}
}
