package cli

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"gorun/internal/cluster"
	"gorun/internal/lists"
	"gorun/internal/planner"
	"gorun/internal/rank/program"
	"gorun/internal/render"
	"gorun/internal/spec"
	"gorun/launcher"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// run places a job and supervises it to its end.
func (s System) run(p *cluster.Planner, job *spec.Spec) (err error) {
	if job.DoNotLaunch {
		return s.plan(p, job)
	}
	// Subscribing takes as long as describing the node, so they overlap. After success, the process exits at once.
	subscribed := subscriber(job)
	var deadline time.Time
	defer func() {
		if err != nil {
			err = jobError{err, subscribed().close(), deadline}
		}
	}()

	ctx, release := untilInterrupted(subscribed, "the job was ended before it started")
	if len(job.Hosts) > 0 {
		subscribed() // before any other process starts
	}
	programs := lists.Map(job.Programs, func(p program.Program) launcher.Program { return launcher.Program(p) })
	nodes, layout, err := p.Acquire(ctx, job, programs, func(awaited string) {
		// The wait for the lease notices a signal too.
		_ = awaitWrite(ctx, time.Time{}, func() error {
			s.say("waiting for " + awaited)
			return nil
		})
	})
	signals := subscribed().signals
	if err == nil {
		defer nodes.Close()
	}
	var results reports
	var launch launcher.Job
	var closeStreams func() error
	if err == nil {
		launch, deadline = s.launchFor(job, layout), deadlineIn(job.Timeout)
		// Opening a FIFO waits for its other end.
		err = awaitWrite(ctx, deadline, func() (err error) {
			if err = s.announce(job, layout); err == nil {
				err = results.create(job)
			}
			if err == nil {
				closeStreams, err = s.openStreams(job, &launch)
			}
			return err
		})
	}
	release()
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, closeStreams()) }()
	defer cluster.ListenToSlurm(job, signals)()

	launch.Programs, launch.Signals = programs, signals
	deadline = deadlineIn(job.Timeout)
	if wanted := results.collect(job, &launch); !wanted && !job.ReportBindings {
		return nodes.Run(ctx, launch)
	}

	// The coordinator must not wait for the readers of these reports.
	say, flush := s.queuedSay()
	if job.ReportBindings {
		launch.Started = func(rank placement.RankID, mask cpuset.CPUs) { say(render.Binding(layout.Plan, rank, mask)) }
	}
	err = nodes.Run(ctx, launch)
	saved := make(chan error, 1)
	stalled := awaitLastWrite(subscribed, deadline, func() error {
		saved <- results.save()
		flush()
		s.showSummary(results.summary)
		return nil
	})
	if len(saved) > 0 {
		err = errors.Join(err, <-saved)
	}
	return cmp.Or(err, stalled)
}

// announce prints what comes before the ranks' output.
func (s System) announce(job *spec.Spec, layout *planner.Layout) error {
	if !job.Quiet {
		s.warn(layout.Warnings...)
	}
	if job.DisplayMap {
		return s.show(job, layout)
	}
	return nil
}

func (s System) launchFor(job *spec.Spec, layout *planner.Layout) launcher.Job {
	launch := launcher.Job{
		Plan: layout.Plan, OpenMP: layout.OpenMP, UniverseSize: job.UniverseSize,
		StdinRank: job.StdinRank, Stdout: s.Stdout, Stderr: s.Stderr, Label: labelFor(job), OutputDir: job.OutputDir,
		Notice: s.say, Timeout: job.Timeout, NoKill: job.NoKill, Verify: job.Verify.On,
		ListStatuses: job.ListStatuses, SchedulerKills: schedulerKills(job),
	}
	launch.Hangs = launcher.HangReports{
		StacksOnTimeout: true, StacksOnSIGTERM: job.StackTraces, StatesOnTimeout: job.ReportState, Inspectable: true,
	}
	launch.Warning = func(warning string) {
		if !job.Quiet {
			s.warn(warning)
		}
	}
	if job.MergeStderr {
		launch.Stderr = s.Stdout
	}
	if !job.NoStdin {
		launch.Stdin = s.Stdin
	}
	if job.Grace != nil {
		launch.Grace = cmp.Or(*job.Grace, -1) // to the launcher, zero is the default
	}
	return launch
}

// labelFor returns nil if lines are to stay as they are.
func labelFor(job *spec.Spec) func(placement.RankID, bool) string {
	if job.Tag == spec.NoTag && !job.Timestamp {
		return nil
	}
	return func(rank placement.RankID, stderr bool) (label string) {
		if job.Timestamp {
			label = time.Now().Format("[2006-01-02T15:04:05.000] ")
		}
		switch {
		case job.Tag == spec.OpenMPITag && stderr:
			label += fmt.Sprintf("[1,%d]<stderr>:", rank)
		case job.Tag == spec.OpenMPITag:
			label += fmt.Sprintf("[1,%d]<stdout>:", rank)
		case job.Tag == spec.HydraTag:
			label += fmt.Sprintf("[%d] ", rank)
		case job.Tag == spec.SlurmTag:
			label += fmt.Sprintf("%d: ", rank)
		}
		return label
	}
}
