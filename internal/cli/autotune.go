package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"gorun/internal/autotune"
	"gorun/internal/cluster"
	"gorun/internal/lists"
	"gorun/internal/output"
	"gorun/internal/spec"
	"gorun/internal/sys/exitcode"
	"gorun/placement"
)

// autotune runs a job in each layout that suits its nodes, and reports the best.
func (s System) autotune(line spec.CommandLine) error {
	planner := cluster.NewPlanner(line, s.Environ)
	job, err := planner.Build()
	if err != nil {
		return err
	}
	job.Tuning.On = true
	if err := autotune.Check(job); err != nil {
		return err
	}
	defer s.trace(job)()
	layout, err := planner.Preview(job)
	if err != nil {
		return err
	}
	if !job.Quiet {
		s.warn(layout.Warnings...)
	}
	nodes := lists.Map(layout.Plan.Nodes, func(n placement.PlannedNode) placement.Node { return n.Node })
	experiment, err := autotune.New(line, s.Environ, job, nodes)
	if err != nil {
		return err
	}
	if job.DoNotLaunch {
		return s.showTuning(job, experiment.Report())
	}

	subscribed := subscriber(job)
	subscribed() // before the first run starts
	if err := s.experiment(job, experiment, subscribed); err != nil {
		return jobError{err, subscribed().close(), time.Time{}}
	}
	return nil
}

// experiment reports what was learnt, however the runs end.
func (s System) experiment(job *spec.Spec, experiment *autotune.Experiment, subscribed func() subscription) error {
	ctx, release := untilInterrupted(subscribed, "autotune was ended early")
	defer release()
	if err := experiment.Open(); err != nil {
		return err
	}
	input := s.Stdin
	if file, isFile := input.(*os.File); job.NoStdin || isFile && isTerminal(file) {
		input = nil
	}
	printer := output.NewPrinter(s.say) // a slow reader must not hold up the runs
	failure := experiment.Run(ctx, input, printer.Say)
	report := experiment.Report()
	saved := report.Save() // first, since a scheduler's SIGKILL may be near
	shown := awaitLastWrite(subscribed, time.Time{}, func() error {
		<-printer.Close()
		return s.showTuning(job, report)
	})
	if err := errors.Join(context.Cause(ctx), failure, saved, shown); err != nil || report.Command() != "" {
		return err
	}
	return &exitcode.Error{Status: report.FailureStatus(), Message: "no layout gave a figure"}
}

// showTuning writes a report in each form that was asked for, even if another fails.
func (s System) showTuning(job *spec.Spec, report *autotune.Report) (err error) {
	command := report.Command()
	if job.SVG != "" {
		page := report.Draw()
		page.Text(command)
		if err = saveSVG(job.SVG, page); err != nil {
			err = fmt.Errorf("--svg: %w", err)
		}
	}
	if job.JSON {
		if command != "" {
			s.say("to run it: " + command)
		}
		return errors.Join(err, report.WriteJSON(s.Stdout))
	}
	err = errors.Join(err, s.showPage(report.Draw()))
	if command == "" {
		return err
	}
	_, printed := fmt.Fprintf(s.Stdout, "\n%s\n", command) // a page would wrap it
	return errors.Join(err, printed)
}
