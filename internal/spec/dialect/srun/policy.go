package srun

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	opt "gorun/internal/spec/options"
	"gorun/placement"
	"gorun/placement/cpuset"
)

func (f *flags) Place(policy *placement.Policy) bool {
	type anyChooses struct{}
	type anyCounts struct{}
	chooses := func() bool { return slices.ContainsFunc(f.Programs, choosesCPUs) }
	if f.decision.ByName(Name) && !opt.Once(f.JobDraft, anyChooses{}, chooses) {
		if !opt.Once(f.JobDraft, anyCounts{}, func() bool { return slices.ContainsFunc(f.Programs, countsOwnCPUs) }) {
			return false
		}
		// Slurm cuts such a step down to the hardware threads that are asked for, which a direct launch then divides.
		policy.Layout, policy.Unit = placement.Balanced{Threads: f.CPUsPerTask}, placement.HWThread
		return true
	}
	if f.cpuBind.none {
		f.Unbound, f.UnboundThreads = true, f.CPUsPerTask
	}
	*policy = placement.Policy{
		PerNode: f.PerNode, Unit: f.Unit, BindTo: cmp.Or(f.cpuBind.object, f.hint.bindTo), Bind: placement.BindAlways,
	}
	f.distribution.shareAmongHosts(policy)

	layout := f.layout
	layout.HWThreads = f.CPUsPerTask
	layout.Cycle, layout.Shrink = f.distribution.cycle, f.Request.Oversubscribe
	layout.ThreadsPerCore = cmp.Or(layout.ThreadsPerCore, f.hint.threadsPerCore)
	layout.CoresPerPackage = f.hint.coresPerPackage
	if policy.BindTo == "" {
		layout.Spare, policy.BindTo = f.automaticBinding(layout)
	}
	policy.Layout = layout
	if f.distribution.cyclesCores && layout.ThreadsPerCore != 1 { // with one thread of each core, all orders agree
		f.Advise("the third level of --distribution has no effect: a package's cores are taken in order, " +
			"each with all its hwthreads; --threads-per-core 1 takes one of each")
	}

	switch {
	case f.cpuBind.masks != nil || f.cpuBind.ldoms != nil:
		policy.Layout = f.listedMasks()
		policy.BindTo = ""
	case f.cpuBind.byRank && f.cpuBind.object == placement.NUMA:
		policy.Layout = placement.RoundRobin{Over: placement.NUMA}
	case f.cpuBind.byRank:
		policy.Layout, policy.BindTo = placement.Consecutive{}, ""
	case f.cpuBind.none:
		policy.Bind = placement.BindNever
	case f.Request.Oversubscribe:
		policy.Bind = placement.BindIfRoom
	}
	return true
}

// choosesCPUs reports whether a program's own flags and variables ask for a binding, or for an order within a node.
func choosesCPUs(p *opt.ProgramDraft) bool {
	return slices.ContainsFunc(p.Segment.Settings, func(s opt.Setting) bool {
		switch {
		case s.Source.Kind == opt.Allocation || s.Name == "overcommit" || s.Name == "cpus-per-task":
			return false
		case s.Name == "distribution":
			return strings.Contains(s.Values[0], ":")
		case s.Name == "cpu-bind":
			return len(bindingWords(s.Values[0])) > 0
		}
		return s.Dialect == Name
	})
}

// automaticBinding is for a line that names no object to bind to. Some of srun's flags then imply one. Without those,
// srun binds only ranks that match the step's sockets, cores or hardware threads in number, and lets any others roam
// over all its CPUs, which gorun divides instead. The step has all the job's CPUs unless the line counts them.
func (f *flags) automaticBinding(layout placement.SlurmLayout) (placement.Spare, placement.Level) {
	counted := layout.HWThreads > 0 || f.Used["exact"]
	switch {
	case f.cpuBind.none || f.Used["hint"] || layout.ThreadsPerCore > 0:
		return placement.LeaveIdle, ""
	case layout.RanksPerCore == 1:
		return placement.LeaveIdle, placement.Core
	case counted || layout.RanksPerCore > 1 || f.SharesHosts():
		return placement.FillCores, ""
	case layout.RanksPerPackage > 0:
		return placement.FillCores, placement.Package
	}
	return placement.FillNode, ""
}

// listedMasks returns the layout for a list of --cpu-bind. If every mask is smaller than the CPUs per task, the masks
// set the number of threads instead.
func (f *flags) listedMasks() placement.Masks {
	masks := placement.Masks{List: f.cpuBind.masks, NUMAList: f.cpuBind.ldoms, Threads: f.CPUsPerTask}
	hasRoom := func(mask cpuset.CPUs) bool { return mask.Len() >= masks.Threads }
	if masks.List != nil && !slices.ContainsFunc(masks.List, hasRoom) {
		f.Warn("--cpu-bind lists masks with fewer than the %d CPUs per task, "+
			"so the default number of threads follows the masks", masks.Threads)
		masks.Threads = 0
	}
	return masks
}

// hint is what --hint stands for.
type hint struct {
	threadsPerCore, coresPerPackage int
	bindTo                          placement.Level
}

var hints = map[string]hint{
	"multithread":   {},
	"nomultithread": {threadsPerCore: 1},
	"compute_bound": {threadsPerCore: 1, bindTo: placement.Core},
	"memory_bound":  {threadsPerCore: 1, coresPerPackage: 1, bindTo: placement.Core},
}

// distribution is what --distribution said.
type distribution struct {
	cyclic, arbitrary, pack bool
	plane                   int
	cycle                   placement.Cycle
	// cyclesCores is set by a third level that asks for an order of its own.
	cyclesCores bool
}

// distributionOf returns a program's last distribution, which its option has already found valid.
func distributionOf(p *opt.ProgramDraft) (dist distribution) {
	for _, s := range (opt.Segments{p.Segment}).Find(opt.Named("distribution")) {
		dist, _ = parseDistribution(s.Values[0])
	}
	return dist
}

// shareAmongHosts sets the part of a policy that gives ranks their nodes and their numbers.
func (d distribution) shareAmongHosts(policy *placement.Policy) {
	policy.Sharing, policy.Turn, policy.EveryNode = placement.CycleNodes, d.plane, policy.EveryNode || d.plane > 0
	if d.pack {
		policy.Sharing = placement.FillNodes
	}
	if d.cyclic {
		policy.Order = placement.AcrossNodes
	}
}

var cycles = map[string]placement.Cycle{
	"block": placement.WhenEmpty, "cyclic": placement.EachRank, "fcyclic": placement.EachHWThread,
}

// parseDistribution reads NODES[:PACKAGES[:CORES]][,pack].
func parseDistribution(value string) (dist distribution, err error) {
	value, packing, hasPacking := strings.Cut(strings.ToLower(strings.TrimSpace(value)), ",")
	if hasPacking {
		if dist.pack, err = opt.Keyword(packing, map[string]bool{"pack": true, "nopack": false}); err != nil {
			return dist, err
		}
	}
	levels := strings.Split(value, ":")
	switch size, isPlane := strings.CutPrefix(levels[0], "plane="); {
	case isPlane:
		dist.cyclic = true
		if dist.plane, err = opt.ParseNumber(size, 1, placement.MaxRanksPerNode); err != nil {
			return dist, fmt.Errorf("plane: %w", err)
		}
	case levels[0] == "cyclic":
		dist.cyclic = true
	case levels[0] == "arbitrary":
		dist.arbitrary = true
	case levels[0] != "block" && levels[0] != "*":
		return dist, &opt.KeywordError{Word: levels[0], Known: []string{"block", "cyclic", "plane=N", "arbitrary"}}
	}
	if len(levels) > 3 {
		return dist, errors.New("there are three levels at most")
	}
	if len(levels) == 3 && levels[2] != "*" {
		if _, err := opt.Keyword(levels[2], cycles); err != nil {
			return dist, err
		}
		dist.cyclesCores = levels[2] != "block" && levels[2] != levels[1]
	}
	if len(levels) > 1 && levels[1] != "*" {
		dist.cycle, err = opt.Keyword(levels[1], cycles)
	}
	return dist, err
}
