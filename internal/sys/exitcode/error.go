package exitcode

import (
	"errors"
	"fmt"
	"time"

	"gorun/internal/phrase"
)

// An Error ends gorun with an exit status of its own. Any other error ends it with [Refused].
type Error struct {
	Status int
	// Message names the cause. Further lines that start with a tab continue it.
	Message string
}

func (e *Error) Error() string { return e.Message }

// Of returns the exit status that an error stands for.
func Of(err error) int {
	if failure, hasStatus := errors.AsType[*Error](err); hasStatus {
		return failure.Status
	} else if err != nil {
		return Refused
	}
	return 0
}

// Timeout is the end of a job that has outlasted its limit. running are the ranks that are known to have done so.
func Timeout(limit time.Duration, running []int) error {
	const mostRanges = 32
	message := fmt.Sprint("the job timed out after ", limit)
	if running != nil {
		message += fmt.Sprintf(", with %s still running: %s",
			phrase.Count(len(running), "rank"), phrase.FirstRanges(running, mostRanges))
	}
	return &Error{Status: TimedOut, Message: message}
}
