package mpirun

import (
	"errors"
	"fmt"

	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// binding is what --bind-to said.
type binding struct {
	given bool
	// object is blank for a binding to listed CPUs, or to none.
	object placement.Level
	mode   placement.BindMode
	// width is the N of hydra's core:N.
	width int
}

func (f *flags) setBindTo(values ...string) (err error) {
	words := policyWords(values[0])
	if len(words) == 0 {
		return opt.ErrEmpty
	}
	b := binding{given: true, mode: placement.BindAlways}
	words[0] = inFull(words[0], bindToWords)
	switch words[0] {
	case "none":
		b.mode = placement.BindNever
	case "cpulist", "cpu-list":
	case "machine", "board":
		b.object = placement.Machine
	case "user", "rr":
		return errors.New("that is hydra's binding, which does not go with the flags that only mpirun has")
	default:
		if b.object, err = opt.Keyword(words[0], objects); err != nil {
			return fmt.Errorf("%w, or none", err)
		}
	}
	countable := b.object == placement.Core || b.object == placement.HWThread
	for _, modifier := range words[1:] {
		switch inFull(modifier, bindModifiers) {
		case "ordered":
			f.OrderedCPUs = true
		case "overload-allowed":
			if b.mode != placement.BindNever {
				b.mode = placement.BindOverloading
			}
		case "no-overload", "if-supported": // what gorun does anyway
		case "1": // hydra's count of objects
			if countable {
				b.width = 1
			}
		case "report":
			err = f.Set("report-bindings")
		default:
			b.width, err = opt.ParseNumber(modifier, 1, opt.MaxCPUs)
			if err != nil || !countable {
				return fmt.Errorf("%.40q is not overload-allowed, no-overload, if-supported, ordered, "+
					"or a count of cores or hwthreads", modifier)
			}
		}
	}
	f.binding = b
	return err
}
