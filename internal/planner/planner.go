// Package planner is the one way from a request and its nodes to a plan, OpenMP settings and warnings.
// It serves run, plan, exec, env and MPI_Comm_spawn.
package planner

import (
	"log/slog"
	"slices"

	"gorun/internal/lists"
	"gorun/internal/rank/program"
	"gorun/internal/rank/wrapper"
	"gorun/omp"
	"gorun/placement"
)

// An Input is what to plan.
type Input struct {
	Request placement.Request
	// Programs and OpenMP are indexed by placement.AppID. Nil preferences leave OpenMP's variables alone.
	Programs []program.Program
	OpenMP   []*omp.Preferences
	// Warnings and Advice are those of earlier steps.
	Warnings, Advice []string
	// Revise, if set, may change the plan before its threads are placed. Nodes have the topologies of
	// their [Kinds] then, and must keep their ids.
	Revise func(*placement.Plan) error
}

// A Layout is a plan with all that follows from it.
type Layout struct {
	Plan     *placement.Plan
	Programs []program.Program
	// OpenMP has an entry per rank, which is the same for ranks that differ only in their node.
	OpenMP []omp.Settings
	// Warnings and Advice are those of every step.
	Warnings, Advice []string
	// MPITuning is set in a layout that is to be shown. It has the variables that tell MPI what the nodes lack.
	MPITuning []string
}

// Plan places a job's ranks and their threads.
func Plan(job Input) (*Layout, error) {
	plan, err := Place(job)
	if err != nil {
		return nil, err
	}
	job.Programs = wrapper.ForPlan(plan, job.Programs)
	return Complete(plan, job), nil
}

// Place is the part of Plan that can refuse a job: it places the ranks, and not their threads.
func Place(job Input) (*placement.Plan, error) {
	plan, err := placement.Map(byKind(job.Request))
	if err == nil && job.Revise != nil {
		err = job.Revise(plan)
	}
	if err == nil && len(job.Programs) == 1 {
		err = program.CheckRoles(job.Programs[0].Roles, len(plan.Ranks))
	}
	return plan, err
}

// Complete places the threads of a plan's ranks.
func Complete(plan *placement.Plan, job Input) *Layout {
	lendWarnings := arrangeLending(plan, job)
	settings, threadWarnings := omp.Assign(plan, job.OpenMP)
	threadAdvice := omp.Advice(plan, job.OpenMP, settings)
	for id, node := range job.Request.Nodes {
		plan.Nodes[id].Topology = node.Topology // with its own GPUs' names
	}
	var adapters []func(omp.Settings) omp.Settings
	for _, p := range job.Programs {
		adapters = append(adapters, wrapper.AdaptOpenMP(p))
	}
	for i, rank := range plan.Ranks {
		settings[i] = adapters[rank.App](settings[i])
	}
	warnings := slices.Concat(job.Warnings, plan.Warnings, threadWarnings, lendWarnings,
		wrapper.Review(plan, job.Programs))
	advice := slices.Concat(job.Advice, plan.Advice, threadAdvice, wrapper.Advice(job.Programs),
		ownPinning(plan, job.Programs))
	slog.Debug("planned", "ranks", len(plan.Ranks), "nodes", len(plan.Nodes))
	return &Layout{
		Plan: plan, Programs: job.Programs, OpenMP: settings,
		Warnings: lists.Unique(warnings), Advice: lists.Unique(advice),
	}
}

// With returns the layout of a job that has grown by some spawned ranks, which are numbered after its own.
// It changes neither layout.
func (l *Layout) With(spawned *Layout) *Layout {
	plan := *l.Plan
	plan.Ranks = slices.Clip(plan.Ranks)
	for _, rank := range spawned.Plan.Ranks {
		rank.ID = placement.RankID(len(plan.Ranks))
		rank.App += placement.AppID(len(l.Programs))
		plan.Ranks = append(plan.Ranks, rank)
	}
	grown := &Layout{Plan: &plan, Programs: slices.Concat(l.Programs, spawned.Programs)}
	if l.OpenMP != nil {
		grown.OpenMP = slices.Concat(l.OpenMP, spawned.OpenMP)
	}
	return grown
}
