package exitcode

// An Error ends gorun with an exit status of its own. Any other error ends it with [Refused].
type Error struct {
	Status int
	// Message names the cause. Further lines that start with a tab continue it.
	Message string
}

func (e *Error) Error() string { return e.Message }
