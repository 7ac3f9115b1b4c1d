package srun

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"gorun/internal/lists"
	"gorun/internal/scheduler"
	opt "gorun/internal/spec/options"
)

// This file is for lines that are used outside a Slurm job, where srun would ask for an allocation.

const forAllocation = "gorun asks the scheduler for nothing; give it to sbatch or salloc"

// warnOfAllocationFlags warns of the flags that cost nothing only because an allocation has answered them.
func warnOfAllocationFlags(job *opt.JobDraft, line opt.Segments) {
	if job.Allocation != nil {
		return
	}
	for _, s := range line.Find(func(s opt.Setting) bool { return s.NoEffect == forAllocation }) {
		job.Warn("%s has no effect: %s", s.Spelling, s.NoEffect)
	}
}

// checkAllocated keeps a job that srun would have sent to a cluster's nodes from running on its login node.
func (f *flags) checkAllocated() error {
	if f.Mode != opt.Run || f.DoNotLaunch || scheduler.InJob(f.Environ) {
		return nil
	}
	if scheduler.SlurmConfigured(f.Getenv, f.decision.Launcher.Path) {
		return fmt.Errorf("srun would ask Slurm for nodes, but gorun would run the job on this host; "+
			"get an allocation first:\n  %s", shellquote.Join(f.underSalloc()...))
	}
	if f.decision.Launcher.Path != "" && scheduler.SlurmAuthenticates() {
		f.Warn("the job runs on this host; to have Slurm's nodes, use: %s", shellquote.Join(f.underSalloc()...))
	}
	return nil
}

// underSalloc returns the command that runs the line in an allocation of its own.
func (f *flags) underSalloc() []string {
	request, command := []string{"salloc"}, []string{"gorun", f.decision.Launcher.Name}
	if f.decision.Launcher.IsLink {
		command = command[1:]
	}
	for i, p := range f.Programs {
		if i > 0 {
			request, command = append(request, ":"), append(command, ":")
		}
		typed := lists.Filter(p.Segment.Settings, opt.Setting.Typed)
		request = append(request, words(lists.Filter(typed, isForSalloc))...)
		command = slices.Concat(command, words(typed), p.Segment.Args)
	}
	return slices.Concat(request, command)
}

var sallocsFlags = opt.Spelled(strings.Fields("n ntasks N nodes ntasks-per-node tasks-per-node c cpus-per-task w " +
	"nodelist F nodefile x exclude t time J job-name exclusive O overcommit s oversubscribe hint threads-per-core " +
	"ntasks-per-core ntasks-per-socket S core-spec thread-spec gres G gpus gpus-per-node gpus-per-socket " +
	"gpus-per-task ntasks-per-gpu cpus-per-gpu tres-per-task")...)

func isForSalloc(s opt.Setting) bool { return sallocsFlags(s) || s.NoEffect == forAllocation }

func words(settings []opt.Setting) (all []string) {
	for _, s := range settings {
		switch {
		case len(s.Values) == 1 && strings.HasPrefix(s.Spelling, "--"):
			all = append(all, s.Spelling+"="+s.Values[0])
		case len(s.Values) > s.Arity():
			all = append(all, s.Spelling+s.Values[0])
		default:
			all = append(append(all, s.Spelling), s.Values...)
		}
	}
	return all
}
