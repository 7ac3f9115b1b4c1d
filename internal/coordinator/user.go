package coordinator

import (
	"gorun/internal/output"
	"gorun/internal/protocol"
)

// user is how the coordinator speaks to whoever started the job. It never waits, since its words may be going to the
// same stalled pipe as the ranks' output.
type user struct {
	*output.Printer
	output  *output.Merger
	warning func(message string)
	warned  map[string]bool // by subject
}

func newUser(job *Job) *user {
	printer := output.NewPrinter(job.Notice)
	return &user{Printer: printer, output: job.Output, warning: job.Warning, warned: map[string]bool{}}
}

func (u *user) warn(message string) { u.WarnOnce(message, message) }

// WarnOnce gives only the first warning on a subject.
func (u *user) WarnOnce(subject, message string) {
	if !u.warned[subject] {
		u.warned[subject] = true
		u.Do(func() { u.warning(message) })
	}
}

// Print writes a piece as if its rank had.
func (u *user) Print(piece protocol.Output) { u.Do(func() { u.output.Write(piece) }) }
