package launcher

import (
	"os"

	"gorun/internal/sys/signals"
)

// Signals subscribes to the signals that a job handles, for Job.Signals, until stop is called: those that end, stop
// and continue it, and those that Open MPI's mpirun forwards. Meanwhile a closed standard output is a write error,
// and no longer kills the process before it can clean up.
func Signals() (received <-chan os.Signal, stop func()) { return signals.Subscribe(signals.Forwarded) }
