package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"gorun/internal/cluster"
	"gorun/internal/coordinator"
	"gorun/internal/output"
	"gorun/internal/planner"
	"gorun/internal/render"
	"gorun/internal/spec"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// A launch is one job on its way from a Spec to its end.
type launch struct {
	System
	job        *spec.Spec
	planner    *cluster.Planner
	subscribed func() subscription
	// deadline is when --timeout passes, or zero.
	deadline time.Time
	// printer has what the coordinator's callbacks print, since the coordinator must not wait for a reader.
	printer *output.Printer
	reports reports
}

// run places a job and supervises it to its end.
func (s System) run(planner *cluster.Planner, job *spec.Spec) error {
	if job.DoNotLaunch {
		return s.plan(planner, job)
	}
	l := &launch{System: s, job: job, planner: planner, subscribed: subscriber(job), printer: output.NewPrinter(s.say)}
	steps := l.steps
	if job.Direct.Line != nil {
		steps = l.handToSrun
	}
	if err := steps(); err != nil {
		return jobError{err, l.subscribed().close(), l.deadline}
	}
	return nil // the process exits at once, so the signals need not be given back
}

func (l *launch) steps() error {
	ctx, leaveSignalsToJob := untilInterrupted(l.subscribed, "the job was ended before it started")
	defer leaveSignalsToJob()

	start, err := l.chooseStart(l.job)
	if err != nil {
		return err
	}
	nodes, layout, err := l.acquireNodes(ctx)
	if err != nil {
		return err
	}
	defer nodes.Close()
	if l.job.DisplayMap {
		layout.MPITuning = nodes.Absent().Variables(layout.Programs...)
	}
	if start.OfPlan != nil {
		return l.startDirectly(ctx, start, layout, leaveSignalsToJob)
	}

	streams, err := l.announceAndOpen(ctx, layout)
	if err != nil {
		return err
	}
	defer streams.closeInput()

	leaveSignalsToJob()
	end := l.supervise(ctx, nodes, layout, streams)
	return l.report(end)
}

// acquireNodes starts the agents, plans the job and leases its CPUs, for which it may have to wait.
func (l *launch) acquireNodes(ctx context.Context) (*coordinator.Cluster, *planner.Layout, error) {
	// Subscribing to signals takes as long as describing this node, so the two overlap. But no ssh or srun may start
	// while a signal could still kill gorun and leave them behind.
	if len(l.job.Hosts) > 0 {
		l.subscribed()
	}
	return l.planner.Acquire(ctx, l.job, func(awaited string) {
		_ = output.Await(ctx, time.Time{}, func() error { // after a signal, the wait for the lease returns the error
			l.say("waiting for " + awaited)
			return nil
		})
	})
}

// announceAndOpen prints what comes before the ranks' output, and opens every file that the flags name, so that a bad
// path is refused before any rank starts. Either can stall: opening a FIFO waits for its other end.
func (l *launch) announceAndOpen(ctx context.Context, layout *planner.Layout) (*streams, error) {
	l.startTimeout()
	var opened streams
	err := output.Await(ctx, l.deadline, func() error {
		if err := l.announce(layout); err != nil {
			return err
		}
		if err := l.openReports(); err != nil {
			return err
		}
		if err := opened.open(l, layout.Plan); err != nil {
			return err
		}
		return l.reports.empty(opened.output)
	})
	return &opened, err
}

func (l *launch) announce(layout *planner.Layout) error {
	l.warnUnlessQuiet(layout.Warnings...)
	if l.job.ShowsNotes() {
		l.advise(layout.Advice...)
	}
	if l.job.DisplayMap {
		return l.show(l.job, layout)
	}
	return nil
}

func (l *launch) openReports() error {
	if err := l.reportPID(); err != nil {
		return fmt.Errorf("--report-pid: %w", err)
	}
	return l.reports.open(l.job.Observers)
}

func (l *launch) reportPID() (err error) {
	switch pid := fmt.Appendln(nil, os.Getpid()); l.job.PIDFile {
	case "":
	case "-":
		_, err = l.Stdout.Write(pid)
	case "+":
		_, err = l.Stderr.Write(pid)
	default:
		err = os.WriteFile(l.job.PIDFile, pid, 0o666)
	}
	return err
}

// supervise runs the job, and returns how it has ended.
func (l *launch) supervise(ctx context.Context, nodes *coordinator.Cluster, layout *planner.Layout, s *streams) error {
	signals := l.subscribed().signals
	defer l.planner.ListenToSlurm(l.job, signals)()
	job := coordinator.Job{
		Layout: layout, Supervision: l.job.Supervision, Stdin: s.input, Output: s.output,
		Signals: signals, SchedulerKills: schedulerKills(l.job), StacksOnTimeout: true, Inspectable: true,
		Concluded: l.reports.keep, Notice: l.say, Warning: func(warning string) { l.warnUnlessQuiet(warning) },
	}
	if l.job.ReportBindings {
		job.Started = func(rank placement.RankID, mask cpuset.CPUs) {
			l.printer.Say(render.Binding(layout.Plan, rank, mask))
		}
	}
	offerToDebuggers(&job, nodes)
	l.startTimeout()
	return nodes.Run(ctx, job)
}

// report saves and prints what the observers have concluded. It returns the job's end, with any failure of its own.
func (l *launch) report(end error) error {
	if len(l.job.Observers) == 0 && !l.job.ReportBindings && !l.job.Direct.Chosen {
		return end
	}
	saved := make(chan error, 1)
	stalled := awaitLastWrite(l.subscribed, l.deadline, func() error {
		saved <- l.reports.save()
		<-l.printer.Close()
		l.reports.show(l.Stderr, l.wantsColour(l.Stderr))
		return nil
	})
	if len(saved) > 0 {
		end = errors.Join(end, <-saved)
	}
	return cmp.Or(end, stalled)
}

func (l *launch) startTimeout() {
	if l.job.Timeout > 0 {
		l.deadline = time.Now().Add(l.job.Timeout)
	}
}

func (l *launch) warnUnlessQuiet(warnings ...string) {
	if !l.job.Quiet {
		l.warn(warnings...)
	}
}
