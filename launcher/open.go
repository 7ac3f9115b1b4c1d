package launcher

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gorun/internal/coordinator"
	"gorun/internal/lists"
	"gorun/internal/observe"
	"gorun/internal/observe/summary"
	"gorun/internal/observe/verify"
	"gorun/internal/output"
	"gorun/internal/planner"
	"gorun/internal/rank/program"
	"gorun/internal/rank/wrapper"
	"gorun/internal/settings"
	"gorun/placement"
)

// This file turns the public Job into the coordinator's, which also has what only the gorun command needs.

// open checks a job for some nodes, and makes the files of its output.
func (j *Job) open(ctx context.Context, nodes []placement.Node) (coordinator.Job, error) {
	if err := j.check(nodes); err != nil {
		return coordinator.Job{}, err
	}
	var merger *output.Merger
	config := output.Config{Stdout: j.Stdout, Stderr: j.Stderr, Label: j.Label}
	config.OutputDir = j.OutputDir
	if err := output.Await(ctx, time.Time{}, func() (err error) {
		merger, err = output.Open(j.Plan, config)
		return err
	}); err != nil {
		return coordinator.Job{}, err
	}
	programs := wrapper.ForPlan(j.Plan, lists.Map(j.Programs, internalProgram))
	job := coordinator.Job{
		Layout:      &planner.Layout{Plan: j.Plan, Programs: programs, OpenMP: j.OpenMP},
		Supervision: j.supervision(), Stdin: j.Stdin, Output: merger, Signals: j.Signals,
		Started: j.Started, Concluded: j.concluded, Notice: j.Notice, Warning: j.Warning,
	}
	if job.Notice == nil {
		job.Notice = func(string) {}
	}
	if job.Warning == nil {
		job.Warning = func(message string) { job.Notice("warning: " + message) }
	}
	return job, nil
}

func (j *Job) check(nodes []placement.Node) error {
	switch {
	case j.Plan == nil || len(j.Plan.Ranks) == 0:
		return errors.New("the job has no ranks")
	case len(j.Plan.Nodes) != len(nodes):
		return fmt.Errorf("the plan is for %d nodes, and the cluster has %d", len(j.Plan.Nodes), len(nodes))
	case j.OpenMP != nil && len(j.OpenMP) != len(j.Plan.Ranks):
		return fmt.Errorf("the job has %d ranks, and OpenMP settings for %d", len(j.Plan.Ranks), len(j.OpenMP))
	}
	for _, node := range j.Plan.Nodes {
		if node.Topology == nil {
			return fmt.Errorf("the plan's node %q has no topology", node.Name)
		}
	}
	for i, rank := range j.Plan.Ranks {
		switch {
		case int(rank.ID) != i || rank.Node < 0 || int(rank.Node) >= len(nodes):
			return fmt.Errorf("rank %d of the plan has the id %d and the node %d", i, rank.ID, rank.Node)
		case rank.App < 0 || int(rank.App) >= len(j.Programs) || len(j.Programs[rank.App].Args) == 0:
			return fmt.Errorf("rank %d has no program", i)
		}
	}
	return nil
}

func internalProgram(p Program) program.Program {
	return program.Program{
		Args: p.Args, Env: p.Env, Keep: p.Keep, Dir: p.Dir, Wrap: p.Wrap, NoGuard: p.NoGuard, NoPreload: p.NoPreload,
		NoMPITuning: p.NoMPITuning,
	}
}

func (j *Job) supervision() settings.Supervision {
	s := settings.Supervision{
		UniverseSize: j.UniverseSize, StdinRank: j.StdinRank, Timeout: j.Timeout, NoKill: j.NoKill,
		Observers: observe.Requests{},
	}
	if j.Grace != 0 {
		s.Grace = &j.Grace
	}
	if j.Verify || j.VerifyReport != nil {
		s.Observers[verify.Name] = ""
	}
	if j.Summary != nil {
		s.Observers[summary.Name] = ""
	}
	return s
}

func (j *Job) concluded(observer observe.Name, conclusion observe.Conclusion) error {
	switch {
	case observer == summary.Name:
		j.Summary(Summary{conclusion})
	case observer == verify.Name && j.VerifyReport != nil:
		if err := conclusion.WriteJSON(j.VerifyReport); err != nil {
			return fmt.Errorf("cannot write the verify report: %w", err)
		}
	}
	return nil
}
