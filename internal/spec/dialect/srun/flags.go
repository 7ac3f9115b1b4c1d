package srun

import (
	"errors"
	"strings"
	"time"

	"gorun/internal/scheduler"
	"gorun/internal/spec/dialect"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// flags is what srun's flags have said about a program.
type flags struct {
	dialect.BaseFlags
	*opt.ProgramDraft
	decision     dialect.Decision
	layout       placement.SlurmLayout
	distribution distribution
	cpuBind      cpuBind
	hint         hint
	// multiProg says that the command is a file of commands.
	multiProg bool
}

func (f *flags) AddOptions(t opt.Table) {
	const perNode = placement.MaxRanksPerNode
	layout, reserve := &f.layout, &f.Request.Reserve
	t.In(opt.Ranks)("c N", "--cpus-per-task, beside a rank count or inside a Slurm job; with --dialect mpirun, -np",
		nil, opt.OneProgram)

	add := t.In(traits.Heading, Name, opt.Inherited)
	add("cpus-per-task N", "give each rank N hardware threads, and as many OpenMP threads",
		opt.Number(&f.CPUsPerTask, 1, opt.MaxCPUs), opt.CPUCount)
	add("distribution,m NODES[:PACKAGES]",
		"block, cyclic, plane=N or arbitrary across nodes; block, cyclic or fcyclic within one; "+
			"then ,pack to fill nodes (default: block:cyclic)", opt.Store(&f.distribution, parseDistribution))
	add("cpu-bind,cpu_bind TYPE", "threads, cores, sockets, ldoms, none, rank, rank_ldom, "+
		"map_cpu:IDS, mask_cpu:MASKS, map_ldom:IDS or mask_ldom:MASKS", f.setCPUBind, opt.CommaList)
	add("hint HINT", "nomultithread, multithread, compute_bound or memory_bound", opt.OneOf(&f.hint, hints),
		opt.Overrides(func(_ []string, weaker *opt.Option) bool { return weaker.Name == "threads-per-core" }))
	add("threads-per-core N", "use only the first N hardware threads of each core",
		opt.Number(&layout.ThreadsPerCore, 1, opt.MaxCPUs))
	add("ntasks-per-socket N", "put at most N ranks on a package", opt.Number(&layout.RanksPerPackage, 1, perNode))
	add("ntasks-per-core N", "put at most N ranks on a core", opt.Number(&layout.RanksPerCore, 1, perNode))
	add("core-spec,S N", "keep N cores of each node back for the system", opt.Number(&reserve.Cores, 0, opt.MaxCPUs),
		opt.WholeJob)
	add("thread-spec N", "keep N hardware threads of each node back", opt.Number(&reserve.HWThreads, 0, opt.MaxCPUs),
		opt.WholeJob)
	add("overcommit,O", "shrink ranks that do not fit, and unbind them if they outnumber the hardware threads",
		f.Means("oversubscribe"), opt.WholeJob)

	add = t.In(opt.OtherEnviron, opt.ForLauncherInFront)
	add("export LIST", "ALL, NONE or, as --genvlist, names; then any NAME=VALUE", f.setExport,
		opt.Exports(func(values []string) []string { return opt.Assigned(strings.Split(values[0], ",")) }))

	t.In(opt.Running, opt.LauncherRunsJob)("multi-prog",
		"in the place of the program is a file, whose lines are RANKS PROGRAM [ARG...]", opt.Assign(&f.multiProg, true))
	f.addStreamOptions(t)

	add = t.In(opt.OtherSpellings, opt.ForLauncherInFront)
	add("jobid ID", "an error unless gorun runs inside that Slurm job", f.checkJobID)
	add("time,t TIME", "--timeout, in minutes, M:S, H:M:S or D-H:M:S", opt.Store(&f.Timeout, parseTime))
	add("exact,exclusive", "place by srun's rules, which take only the CPUs asked for, and --lease wait",
		f.Means("lease", "wait"), Name).OptionalValue = true
	add("overlap", "--lease off", f.Means("lease", "off")).OptionalValue = true
	add("kill-on-bad-exit,K", "a rank that fails ends the job, as by default; =0 is --no-kill",
		f.setKillOnBadExit).OptionalValue = true
}

func (f *flags) Settle() error {
	if f.ProgramDraft == f.Programs[0] { // the streams are the whole job's
		f.settleStreams()
	}
	if f.distribution.arbitrary {
		f.FollowsHostOrder, f.FallbackHostfile = true, f.Getenv(hostfileVariable)
	}
	if f.multiProg {
		if err := f.takeRoles(); err != nil {
			return err
		}
	}
	if !f.decision.ByName(Name) {
		return nil
	}
	if f.InSlurmJob() {
		return f.checkNamedHosts()
	}
	hasSlurm := scheduler.SlurmConfigured(f.Getenv, f.LauncherPath) || scheduler.SrunWorks(f.LauncherPath, f.Environ)
	if hasSlurm && f.Mode == opt.Run && !f.DoNotLaunch && !scheduler.InJob(f.Environ) { // this may be a login node
		return errors.New("only Slurm's own srun can ask for nodes, and gorun would run the job on this host; " +
			"get an allocation first")
	}
	return nil
}

func (f *flags) checkJobID(values ...string) error {
	if values[0] != f.Getenv("SLURM_JOB_ID") {
		return errors.New("gorun must run inside that job, as in: srun --jobid ID --overlap -N1 -n1 gorun ./app")
	}
	return nil
}

func (f *flags) setExport(values ...string) error {
	pass := f.SharedEnv.PassOnly
	for item := range strings.SplitSeq(values[0], ",") {
		if name, value, ok := strings.Cut(item, "="); ok {
			if err := f.Export(&f.SharedEnv, name, value); err != nil {
				return err
			}
		} else if strings.EqualFold(item, "all") {
			pass = f.SharedEnv.PassAll
		}
	}
	return pass(values...)
}

// parseTime reads M, M:S, H:M:S, D-H, D-H:M or D-H:M:S.
func parseTime(value string) (time.Duration, error) {
	switch colons := strings.Count(value, ":"); {
	case strings.Contains(value, "-"):
		return opt.ParseClock(strings.Replace(value, "-", ":", 1), max(2-colons, 0))
	case colons == 0:
		return opt.ParseClock(value, 1)
	}
	return opt.ParseClock(value, 0)
}

func (f *flags) setKillOnBadExit(values ...string) error {
	if len(values) == 0 {
		f.NoKill = false
		return nil
	}
	return opt.OneOf(&f.NoKill, map[string]bool{"0": true, "1": false})(values...)
}
