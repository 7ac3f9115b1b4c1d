package spec

import (
	"slices"
	"strings"

	"gorun/internal/hostlist"
	"gorun/internal/spec/dialect/known"
	opt "gorun/internal/spec/options"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// addPlacementOptions adds gorun's own options for how many ranks there are, and where they may go.
func (p *programBuilder) addPlacementOptions(t opt.Table) {
	spec, request := p.job.spec, &p.Request
	add := t.In(opt.Ranks, opt.RankCount, opt.LauncherChoosesRanks)
	add("np,n,ntasks N", "start N ranks (default: one per slot, or per OMP_NUM_THREADS CPUs)",
		opt.Number(&p.Ranks, 1, placement.MaxRanks), opt.OneProgram)
	add("npernode,ppn,ntasks-per-node,tasks-per-node N", "start N ranks on each node",
		opt.Number(&p.PerNode, 1, placement.MaxRanksPerNode), opt.Inherited, opt.RanksPerNode)
	add("pernode", "start one rank on each node", p.Means("npernode", "1"), opt.Inherited, opt.RanksPerNode)

	add = t.In(opt.Ranks)
	add("dialect "+dialectNames(), "read the line as that launcher does (default: as its flags show)", nil)
	add("oversubscribe", "permit more ranks than slots; ranks that outnumber a node's CPUs run unbound",
		opt.Assign(&request.Oversubscribe, true), opt.Oversubscription)
	add("nooversubscribe", "take that permission back", opt.Assign(&request.Oversubscribe, false),
		opt.Oversubscription)

	add = t.In(opt.Hosts, opt.OneProgram, opt.HostChoice, opt.LauncherChoosesRanks)
	add("host,H,hostlist,nodelist,w LIST", "use these hosts, such as a:4,b:4 or n[1-8]:2; "+
		"a bare name is one slot, but the whole node beside a count per node or object, or -n and srun's flags",
		p.addHosts, opt.HostList)
	add("hosts LIST", "the same, but repeat the list if there are more ranks, as hydra does", p.addHosts, opt.HostList)
	add("hostfile,machinefile,nodefile,f,F FILE", "use the hosts in a file, of Open MPI's form or MPICH's",
		opt.FromFile(&p.Hostfile, p.Files, hostlist.ReadFile), opt.HostList)
	add("nodes N", "use the first N hosts", p.setNodes, opt.RankCount)
	add("exclude LIST", "leave out these hosts; with --dialect srun, also -x",
		opt.Store(&p.excluded, p.parseExcluded))
	add("relative,r N", "leave out the first N hosts", opt.Number(&p.skipped, 0, placement.MaxNodes))
	add("nolocal", "leave out this host", opt.Assign(&p.noLocal, true), opt.Inherited)
	add(hetGroup+",pack-group LIST",
		"run the program on these components of a heterogeneous Slurm job, such as 0,2-3; counts are for each", nil)

	add = t.In(opt.CPUs, opt.CPUChoice)
	add("cpu-set,cpu-list LIST", "use only these CPUs, counting the allowed ones from 0; os:LIST takes kernel ids",
		opt.Store(&p.cpuSet, parseCPUSet), opt.Inherited)
	add("use-hwthread-cpus", "count hardware threads as CPUs, not cores", opt.Assign(&p.HWThreadCPUs, true))
	add("ignore-inherited-mask", "allow every CPU of the cgroup, such as isolated ones",
		opt.Assign(&request.WholeCgroup, true), opt.KeepsToMask)
	t.In(opt.CPUs)("lend", "let a rank's OpenMP threads use the cores of nearby ranks while those wait in MPI",
		opt.Assign(&p.job.lend, true), opt.LauncherRunsJob)

	add = t.In(opt.MemoryAndGPUs)
	add("mem-bind,mem_bind POLICY",
		"local, preferred or interleave, over each rank's NUMA nodes; none, the default, leaves it alone; "+
			"map_mem:IDS, mask_mem:MASKS or list:IDS:IDS... name the nodes",
		p.setMemBind, opt.CommaList, opt.Hardware, opt.StartsNoProgram)
	p.gpus.AddOptions(t)
	add("core-kind KIND", "use only performance cores or efficiency cores, or all (the default)",
		opt.OneOf(&request.CoreKind, map[string]placement.CoreKind{
			"performance": placement.PerformanceCores, "efficiency": placement.EfficiencyCores,
			"all": placement.AllCores,
		}), opt.Hardware)
	add("lease auto|wait|off",
		"keep off the cores and GPUs of your other jobs if there is room (the default), wait for room, or ignore them",
		opt.OneOf(&spec.Leasing, map[string]Leasing{"auto": LeaseAuto, "wait": LeaseWait, "off": LeaseOff}),
		opt.KeepsToMask)

	add = t.In(opt.OtherSpellings, opt.ForLauncherInFront)
	add("app,configfile FILE", "read programs and their flags from a file, one to a line", nil)
	add("default-hostfile FILE", "the hostfile to use if neither flags nor a batch job name hosts",
		func(values ...string) error { p.job.defaultHostfile = values; return nil }, opt.HostList)
	add("launcher,bootstrap ssh|rsh|slurm|pbs|pbsdsh|lsf|blaunch|sge|fork",
		"how hosts are to be reached; an error or a note in the plan if gorun would do otherwise",
		opt.OneOf(&p.job.startMethod, startMethods))

	add = t.In(opt.Planning, Plan, Autotune)
	add("topology FILE|STRING", `plan for an hwloc XML file, or a description such as "package:2 core:6 pu:2"`,
		opt.Text(&spec.Topology))
	add("allowed LIST", "kernel ids that stand for the inherited mask",
		opt.Store(&spec.Allowed, opt.ParseIDs[cpuset.CPU]))
}

// dialectNames returns the values of --dialect as the help shows them.
func dialectNames() string {
	var names []string
	for _, d := range slices.Backward(known.Dialects) {
		names = append(names, string(d.Traits().Name))
	}
	return strings.Join(names, "|")
}

// parseCPUSet reads "2,3,8-9" as indexes and "os:2,3,8-9" as kernel ids.
func parseCPUSet(list string) (selection placement.Selection, err error) {
	if ids, isKernel := strings.CutPrefix(strings.ToLower(list), "os:"); isKernel {
		selection.CPUs, err = cpuset.ParseList[cpuset.CPU](ids)
	} else {
		selection.Indexes, err = cpuset.ParseList[cpuset.Index](list)
	}
	if err == nil && len(selection.CPUs)+len(selection.Indexes) == 0 {
		err = opt.ErrEmpty
	}
	return selection, err
}
