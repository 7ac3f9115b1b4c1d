package cli

import (
	"errors"
	"time"

	"gorun/internal/cli/mpir"
	"gorun/internal/coordinator"
)

// errSrunUnderDebugger is a refusal because the tool would wait for gorun's breakpoint while srun ran the job unheld.
var errSrunUnderDebugger = errors.New("a debugger that has started gorun cannot get the ranks from srun; " +
	"add --direct-launch never, or have the debugger start Slurm's own srun")

// shortestAttached is how long a job must have run for gorun to expect that a debugger may attach.
const shortestAttached = time.Second

// offerToDebuggers gives a job the MPIR interface.
func offerToDebuggers(job *coordinator.Job, nodes *coordinator.Cluster) {
	job.Processes, job.HoldForDebugger = mpir.NewTable(len(job.Plan.Ranks)), mpir.BeingDebugged()
	if job.HoldForDebugger {
		nodes.AllowDebuggerStops()
	} else {
		time.AfterFunc(shortestAttached, nodes.AllowDebuggerStops)
	}
}
