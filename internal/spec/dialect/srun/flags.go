// Package srun reads the flags of Slurm's srun, and has its placement rules.
package srun

import (
	"strings"
	"time"

	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// Flags is what srun's flags have said about a program.
type Flags struct {
	*opt.Program
	Layout       placement.SlurmLayout
	Distribution Distribution
	CPUBind      CPUBind
	hint         hint
}

// AddOptions adds the options that write to f.
func (f *Flags) AddOptions(t opt.Table) {
	const perNode = placement.MaxRanksPerNode
	layout, reserve := &f.Layout, &f.Request.Reserve
	add := t.In(opt.SrunPlacement, opt.Srun, opt.Inherited)
	add("cpus-per-task N", "give each rank N hardware threads, and as many OpenMP threads",
		opt.Number(&layout.HWThreads, 1, opt.MaxCPUs))
	add("distribution,m NODES[:PACKAGES]",
		"block, cyclic, plane=N or arbitrary across nodes; block, cyclic or fcyclic within one; "+
			"then ,pack to fill nodes (default: block:cyclic)", opt.Store(&f.Distribution, parseDistribution))
	add("cpu-bind,cpu_bind TYPE", "threads, cores, sockets, ldoms, none, rank, rank_ldom, "+
		"map_cpu:IDS, mask_cpu:MASKS, map_ldom:IDS or mask_ldom:MASKS", f.setCPUBind, opt.CommaList)
	add("hint HINT", "nomultithread, multithread, compute_bound or memory_bound", opt.OneOf(&f.hint, hints))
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

	add = t.In(opt.OtherEnviron)
	add("export LIST", "ALL, NONE or, as --genvlist, names; then any NAME=VALUE", f.setExport)

	add = t.In(opt.OtherSpellings)
	add("time,t TIME", "--timeout, in minutes, M:S, H:M:S or D-H:M:S", opt.Store(&f.Timeout, parseTime))
	add("exact,exclusive", "place by srun's rules, which take only the CPUs asked for, and --lease wait",
		f.Means("lease", "wait"), opt.Srun).OptionalValue = true
	add("overlap", "--lease off", f.Means("lease", "off"))
	add("kill-on-bad-exit,K", "a rank that fails ends the job, which is the default; =0 is --no-kill",
		f.setKillOnBadExit).OptionalValue = true
}

// ownSpellings are flags that choose no placement, and that no other launcher has.
var ownSpellings = strings.Fields("ntasks ntasks-per-node tasks-per-node nodelist w mpi J job-name export time " +
	"kill-on-bad-exit K overlap gres gpus G gpus-per-node gpus-per-task ntasks-per-gpu mem mem-per-cpu multi-prog " +
	"exclude relative r jobid wait W p partition A account qos C constraint o e error i input open-mode " +
	"gpu-bind tres-bind tres-per-task gpus-per-socket cpus-per-gpu")

// OnlyTakes reports whether a setting shows that the line was written for srun.
func OnlyTakes(s opt.Setting) bool { return s.Dialect == opt.Srun || opt.Spelled(ownSpellings...)(s) }

func (f *Flags) setExport(values ...string) error {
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

func (f *Flags) setKillOnBadExit(values ...string) error {
	if len(values) == 0 {
		f.NoKill = false
		return nil
	}
	return opt.OneOf(&f.NoKill, map[string]bool{"0": true, "1": false})(values...)
}
