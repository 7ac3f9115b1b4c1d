package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"gorun/internal/observe"
	"gorun/internal/observe/builtin"
)

// reports are what a job's observers leave for the user when it has ended, in the order in which they are printed.
type reports []*report

type report struct {
	observer   observe.Name
	file       *os.File // nil unless the JSON is wanted
	conclusion observe.Conclusion
}

func (r *report) flag() string { return "--" + string(r.observer) + "-report" }

// create makes the files that the requests name.
func (all *reports) create(requests observe.Requests) (err error) {
	for _, observer := range builtin.Observers {
		path, wanted := requests[observer.Name]
		if !wanted {
			continue
		}
		r := &report{observer: observer.Name}
		if path != "" {
			if r.file, err = os.Create(path); err != nil {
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
