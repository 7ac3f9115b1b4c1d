package spec

import (
	"cmp"
	"slices"

	"gorun/internal/rank/program"
	"gorun/internal/spec/dialect/known"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// addPrograms turns each program's flags into its command, its OpenMP settings and its app of the request.
func (b *builder) addPrograms() error {
	if b.noPreload && b.buffering != "" {
		b.Warn("with --no-preload, the buffering of C's streams stays as it is")
	}
	for _, p := range b.programs {
		for _, flags := range slices.Backward(p.flags) { // a launcher's own flags beat those that it borrows
			if err := flags.Settle(); err != nil {
				return err
			}
		}
		p.dropSchedulersHostfile()
	}
	if !b.AsksForPolicy && b.takesSchedulersTasks() {
		b.AsksForPolicy, b.Rankfile = true, b.Allocation.Tasks
	}
	for _, p := range b.programs {
		if err := p.gpus.Settle(); err != nil {
			return err
		}
		b.spec.ReportBindings = b.spec.ReportBindings || p.gpus.Verbose()
		command := p.command()
		p.threadsAreLimit = pbsThreads(command) > 0
		app := placement.App{Ranks: p.Ranks, Policy: p.policy(threadsOf(command.Env))}
		openMP, err := p.openMP(&command)
		if err != nil {
			return err
		}
		b.spec.Programs, b.spec.OpenMP = append(b.spec.Programs, command), append(b.spec.OpenMP, openMP)
		b.Request.Apps = append(b.Request.Apps, app)
	}
	b.addCPUSets()
	return nil
}

// command returns what the program's ranks run, with their environment and wrappers.
func (p *programBuilder) command() program.Program {
	command := p.Command
	command.Env, command.Keep = p.job.buffering.Apply(p.Env()), slices.Concat(p.SharedEnv.Kept, p.OwnEnv.Kept)
	command.NoPreload, command.NoMPITuning, command.Lend = p.job.noPreload, p.job.noMPITuning, p.job.lend
	// likwid goes outermost, where it sees the rank's own mask and no other wrapper examines it.
	command.Wrap = slices.Concat(p.likwid, command.Wrap)
	for _, flags := range p.flags {
		flags.AdjustCommand(&command)
	}
	return command
}

// policy returns the balanced policy for ranks with so many threads, unless a dialect has another for the program.
func (p *programBuilder) policy(threads int) placement.Policy {
	policy := placement.Policy{
		Layout: placement.Balanced{Threads: cmp.Or(threads, p.gpus.CPUsPerRank())},
		Unit:   p.Unit, PerNode: p.PerNode, Sharing: placement.InProportion, Order: placement.ByObject,
	}
	if p.job.decision.Launcher.Dialect != opt.Neutral {
		policy.Sharing = p.job.decision.Habits.Sharing
	}
	chosen, fallback := known.Dialects.Index(p.job.decision.Placement.Dialect), len(p.flags)-1
	if chosen < 0 || !p.flags[chosen].Place(&policy) {
		p.flags[fallback].Place(&policy)
	}
	policy.GPUs, policy.GPUUse = p.gpus.Policy()
	policy.EveryNode = policy.EveryNode || p.LeastNodes > 0
	return policy
}

// addCPUSets gives each program its CPU set, or gives it to the whole job if all programs have the same.
func (b *builder) addCPUSets() {
	first := b.programs[0].cpuSet
	differs := func(p *programBuilder) bool {
		return !slices.Equal(p.cpuSet.Indexes, first.Indexes) || !slices.Equal(p.cpuSet.CPUs, first.CPUs)
	}
	if !slices.ContainsFunc(b.programs, differs) {
		b.Request.Select = first
		b.Request.Select.Ordered = b.OrderedCPUs
		return
	}
	for i, p := range b.programs {
		p.cpuSet.Ordered = b.OrderedCPUs && len(p.cpuSet.Indexes)+len(p.cpuSet.CPUs) > 0
		b.Request.Apps[i].Select = p.cpuSet
	}
}
