package cli

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"gorun/internal/cli/mpir"
	"gorun/internal/direct"
	"gorun/internal/output"
	"gorun/internal/planner"
	"gorun/internal/render"
	"gorun/internal/spec"
)

// This file has the steps in which a direct launch differs from gorun's own start.

// chooseStart decides who starts the ranks of a job that gorun plans.
func (s System) chooseStart(job *spec.Spec) (direct.Start, error) {
	start, err := direct.Choose(job, s.Environ, mpir.BeingDebugged())
	slog.Debug("start", "by", cmp.Or(start.By, "gorun"), "direct", start.By != "", "because", start.Because)
	job.Direct.Chosen = start.By != ""
	return start, err
}

// handToSrun runs a line that has srun's name.
func (l *launch) handToSrun() error {
	if mpir.BeingDebugged() {
		return errSrunUnderDebugger
	}
	slog.Debug("start", "by", "srun", "direct", true, "because", "the line has srun's name")
	command, err := direct.OfLine(l.job, l.Environ)
	if err != nil {
		return err
	}
	l.warnUnlessQuiet(append(l.job.Warnings, command.Warnings...)...)
	if err := l.openReports(); err != nil {
		return err
	}
	if !command.NeedsGorun() {
		return command.Exec(l.flushTrace)
	}
	return l.runDirectly(command)
}

// startDirectly runs a planned job. Its agents stay, to hold the leases.
func (l *launch) startDirectly(ctx context.Context, start direct.Start, layout *planner.Layout, begin func()) error {
	command, err := start.OfPlan(layout)
	if err != nil {
		return err
	}
	layout.Warnings = append(layout.Warnings, command.Warnings...)
	err = output.Await(ctx, time.Time{}, func() error {
		if err := l.announce(layout); err != nil {
			return err
		}
		for i := 0; i < len(layout.Plan.Ranks) && l.job.ReportBindings; i++ {
			rank := layout.Plan.Ranks[i]
			l.say(render.Binding(layout.Plan, rank.ID, rank.Mask)) // a task that gets another mask does not start
		}
		return l.openReports()
	})
	if err != nil {
		return err
	}
	begin()
	return l.runDirectly(command)
}

func (l *launch) runDirectly(command *direct.Launch) error {
	if err := l.reports.empty(nil); err != nil {
		return err
	}
	end := command.Run(direct.User{
		Signals: l.subscribed().signals, SchedulerKills: schedulerKills(l.job), Say: l.printer.Say,
		Concluded: l.reports.keep,
	})
	return l.report(end)
}
