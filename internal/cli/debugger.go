package cli

import (
	"errors"
	"runtime"
	"time"

	"gorun/internal/cli/mpir"
	"gorun/internal/coordinator"
	"gorun/internal/scheduler"
	"gorun/internal/spec"
)

// errSrunUnderDebugger is a refusal because the tool would wait for gorun's breakpoint while srun ran the job unheld.
var errSrunUnderDebugger = errors.New("a debugger that has started gorun cannot get the ranks from srun; " +
	"run it inside an allocation and without --direct-launch always, or have the debugger start Slurm's own srun")

// forkInTurnIfDebugged keeps two threads from being in vfork at once. A tool takes its breakpoints out for each vfork,
// and lldb puts them back wrongly if two overlap.
func forkInTurnIfDebugged() {
	if mpir.BeingDebugged() {
		runtime.GOMAXPROCS(1)
	}
}

// scan reads a command line. Under a debugger, gorun starts the ranks of a line with srun's name itself, unless there
// is no allocation yet: only srun can ask for one.
func (s System) scan(mode spec.Mode, args []string) (spec.CommandLine, error) {
	line, err := spec.ScanTyped(mode, s.link, args, s.Environ)
	if err == nil && line.Srun != nil && mpir.BeingDebugged() && scheduler.InJob(s.Environ) {
		return spec.ScanTyped(mode, s.link, append([]string{"--direct-launch=never"}, args...), s.Environ)
	}
	return line, err
}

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
