package spec

import (
	"cmp"
	"slices"

	opt "gorun/internal/spec/options"
	"gorun/placement"
)

func (d *draft) usesSrun() bool { return d.Dialect == opt.Srun }

// addPrograms translates each program's flags, by the first rules that apply to the job.
func (d *draft) addPrograms() error {
	if d.noPreload && d.buffering != "" {
		d.Warn("with --no-preload, the buffering of C's streams stays as it is")
	}
	explicit := d.OrderedCPUs || d.Rankfile != nil
	hydraBinds := slices.ContainsFunc(d.programs, func(p *programDraft) bool { return p.hydra.AsksForPolicy() })
	for _, p := range d.programs {
		if err := p.mpirun.FoldOlderFlags(); err != nil {
			return err
		}
		if err := p.readRoles(); err != nil {
			return err
		}
		explicit = explicit || p.mpirun.AsksForPolicy() || p.mpirun.Unit() != d.programs[0].mpirun.Unit()
		p.dropSchedulersHostfile()
	}
	if !explicit && !hydraBinds && d.takesSchedulersTasks() {
		explicit, d.Rankfile = true, d.allocation.Tasks
	}
	for _, p := range d.programs {
		if err := p.settleGPUs(); err != nil {
			return err
		}
		command := p.command
		command.Env, command.Keep = p.Env(), slices.Concat(d.SharedEnv.Kept, p.OwnEnv.Kept)
		command.Env, command.NoPreload = d.buffering.Apply(command.Env), d.noPreload
		p.describeStep(&command)
		// likwid goes outermost, where it sees the rank's own mask and no other wrapper examines it.
		command.Wrap = slices.Concat(p.likwid, command.Wrap)
		threads := threadsOf(command.Env)
		p.threadsAreLimit = pbsThreads(command) > 0
		d.warnOfIntelVariables(command.Env)
		openMP, err := p.openMP(&command)
		if err != nil {
			return err
		}
		app := placement.App{Ranks: p.Ranks}
		switch {
		case d.usesSrun():
			app.Policy = p.srun.Policy(p.mpirun.Unit())
		case d.Dialect == opt.Pals:
			app.Policy = p.pals.Policy(p.mpirun.Unit())
		case p.hydra.AsksForPolicy():
			app.Policy = p.hydra.Policy(p.mpirun.Unit())
		case explicit || hydraBinds:
			app.Policy = p.mpirun.Policy()
		default:
			app.Policy = p.mpirun.Balanced(cmp.Or(threads, p.gpus.threads))
		}
		app.Policy.GPUs, app.Policy.GPUUse = p.gpus.policy()
		app.Policy.EveryNode = app.Policy.EveryNode || p.nodes.least > 0
		d.spec.Programs, d.spec.OpenMP = append(d.spec.Programs, command), append(d.spec.OpenMP, openMP)
		d.Request.Apps = append(d.Request.Apps, app)
	}
	d.addCPUSets()
	return nil
}

// addCPUSets gives each program its CPU set, or the whole job the one that all have.
func (d *draft) addCPUSets() {
	first := d.programs[0].cpuSet
	differs := func(p *programDraft) bool {
		return !slices.Equal(p.cpuSet.Indexes, first.Indexes) || !slices.Equal(p.cpuSet.CPUs, first.CPUs)
	}
	if !slices.ContainsFunc(d.programs, differs) {
		d.Request.Select = first
		d.Request.Select.Ordered = d.OrderedCPUs
		return
	}
	for i, p := range d.programs {
		p.cpuSet.Ordered = d.OrderedCPUs && len(p.cpuSet.Indexes)+len(p.cpuSet.CPUs) > 0
		d.Request.Apps[i].Select = p.cpuSet
	}
}
