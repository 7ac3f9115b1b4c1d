package agent

import (
	"slices"
	"syscall"
	"time"

	"gorun/internal/observe/crash"
	"gorun/internal/observe/summary"
	"gorun/internal/observe/summary/usage"
	"gorun/internal/protocol"
	"gorun/placement"
)

// metering is the state of a job that is to be summarized.
type metering struct {
	meter *usage.Meter // nil until a rank starts
	// usageDue is when a remote agent next sends its figures, so that some remain if the node is lost.
	usageDue <-chan time.Time
}

// The figures are sent ever less often, between these bounds.
const shortestUsageInterval, longestUsageInterval = 500 * time.Millisecond, time.Minute

// An ending is a rank's exit, with what it has used.
type ending struct {
	protocol.Exited
	usage.End
	death crash.Death
}

func endingOf(exit protocol.Exited, totals syscall.Rusage) ending {
	end := usage.End{At: time.Now(), Totals: totals, Killed: exit.Signal == syscall.SIGKILL}
	return ending{Exited: exit, End: end}
}

// measure starts to meter a rank, if the job is to be summarized.
func (j *job) measure(rank placement.RankID, pid int, begun time.Time) {
	if !slices.Contains(j.batch.Observers, string(summary.Name)) {
		return
	}
	if j.meter == nil {
		j.meter = usage.Start(len(j.topology.NUMANodes) > 1)
		j.scheduleUsage()
	}
	j.meter.Watch(rank, pid, begun)
}

func (j *job) scheduleUsage() {
	if j.Remote {
		j.usageDue = time.After(min(max(time.Since(j.begun)/2, shortestUsageInterval), longestUsageInterval))
	}
}

func (j *job) reportUsage() {
	j.up.Report(protocol.Observed{Observer: string(summary.Name), Report: j.meter.Read()})
	j.scheduleUsage()
}

// measureBefore takes a last sample if a command ends the ranks: the kernel's totals will lack a program
// whose wrapper dies first.
func (j *job) measureBefore(command protocol.Command) {
	if signal, _ := command.(protocol.Signal); j.meter != nil && signal.Ends {
		j.meter.Sample()
	}
}

func (j *job) measureEnd(end ending) {
	if j.meter != nil {
		j.meter.Ended(end.Rank, end.End)
	}
}

func (j *job) stopMeasuring() {
	if j.meter != nil {
		j.meter.Stop()
		j.up.Report(protocol.Observed{Observer: string(summary.Name), Report: j.meter.Read()})
	}
}
