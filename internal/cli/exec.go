package cli

import (
	"errors"
	"fmt"
	"os"

	"gorun/internal/external"
	"gorun/internal/planner"
	"gorun/internal/rank/preload"
	"gorun/internal/rank/setup"
	"gorun/internal/rank/wrapper"
	"gorun/internal/render"
	"gorun/internal/spec"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/exitcode"
	"gorun/internal/sys/process"
	"gorun/placement"
)

// An externalRank is this process as a rank that something else started.
type externalRank struct {
	setup.Rank
	job *spec.Spec
	// place is nil if gorun had placed the rank before. Its settings are then in the job's environment.
	place *external.Place
}

// asExternalRank places this process as a rank of whatever started it, and hands it to a subcommand.
func (s System) asExternalRank(mode spec.Mode, args []string, subcommand func(System, externalRank) error) error {
	task, err := external.Find(s.Environ)
	if err != nil {
		return err
	}
	var r externalRank
	r.ID, r.Position, r.Origin = placement.RankID(task.Rank), task.Position, setup.External
	env, placed := s.Environ, task.Placed(s.Environ)
	if placed {
		env, r.Mask, err = wrapper.Restore(env)
	} else {
		r.Mask, err = process.Mask(0)
	}
	if err != nil {
		return err
	}
	// A refusal gets no suggestions, since what would work depends on the other launcher's flags too.
	return s.withLine(mode, args, func(line spec.CommandLine) (err error) {
		if placed {
			if r.job, err = spec.Build(line, env); err != nil {
				return err
			}
			if !r.job.ChoosesCPUs() {
				s.warn(r.job.Warnings...)
				r.Origin = setup.Restored
				// Giving the thread count its present value has all the rank's OpenMP settings protected unchanged.
				r.OpenMP.NumThreads = environ.Get(r.job.Programs[0].Env, environ.NumThreads)
				return subcommand(s, r)
			}
		}
		if r.job, err = spec.Build(line, environ.Forget(env)); err != nil {
			return err
		}
		if err := s.place(&r, task); err != nil {
			return err
		}
		return subcommand(s, r)
	})
}

func (s System) place(r *externalRank, task external.Task) error {
	job := r.job
	defer s.trace(job)()
	place, err := external.Request{
		Task: task, Mask: r.Mask, Wait: job.SiblingWait,
		Job:  planner.Input{Request: job.Request, Programs: job.Programs, OpenMP: job.OpenMP, Warnings: job.Warnings},
		Warn: func(warning string) { s.warn(warning) }, Refuse: s.say,
	}.Place()
	if errors.Is(err, external.ErrRefused) {
		return &exitcode.Error{Status: exitcode.Refused}
	} else if err != nil {
		return err
	}
	r.place, r.Key, r.Job = &place, task.Key(), preload.JobInfo{Key: task.JobKey(), CPUs: place.JobCPUs}
	r.RankBinding, r.GPUVendor = setup.BindingOf(place.Rank, place.OpenMP), place.Node.Topology.GPUVendor
	return nil
}

// exec becomes the rank's program. It returns only if it fails.
func (s System) exec(r externalRank) error {
	launch, err := s.prepare(r, os.Stdout)
	if cause, ok := errors.AsType[programError](err); ok {
		return withProgramStatus(cause.error)
	} else if err != nil {
		return err
	}
	err = process.Exec(launch.Path, launch.Args, launch.Env, r.Mask)
	return withProgramStatus(fmt.Errorf("cannot run %q: %w", launch.Args[0], err))
}

// A programError is a failure to find the rank's program or its wrappers.
type programError struct{ error }

// prepare sets this thread's memory policy, and returns what to start with the rank's mask.
func (s System) prepare(r externalRank, stdout *os.File) (launch wrapper.Launch, err error) {
	program := r.job.Programs[0]
	if r.Host, err = os.Hostname(); err != nil {
		return launch, err
	}
	if program.Dir, err = os.Getwd(); err != nil {
		return launch, err
	}
	if err := process.BindMemory(r.Memory); err != nil {
		return launch, err
	}
	if launch, err = r.Launch(program); err != nil {
		return launch, programError{err}
	}
	if r.Origin == setup.External {
		launch.Env = preload.WithStdout(launch.Env, stdout)
	}
	if launch.Warning != "" && r.Position.Rank == 0 {
		s.warn(launch.Warning)
	}
	if r.job.ReportBindings {
		s.say(r.binding())
	}
	return launch, nil
}

// binding describes the mask that the rank is about to get: process.Exec fails on any other.
func (r externalRank) binding() string {
	if r.place == nil {
		return fmt.Sprintf("rank %d is back on CPUs %s", r.ID, r.Mask)
	}
	rank := r.place.Rank
	rank.ID = r.ID
	return render.BindingOn(r.place.Node, rank, r.Mask)
}

func withProgramStatus(err error) error {
	return &exitcode.Error{Status: exitcode.OfStart(err), Message: err.Error()}
}
