//go:build system

package peers

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	// srun's lines are a direct launch, so the real one lays out the ranks of both runs.
	srun = launcher{name: "srun", command: "srun", draw: drawSrun, page: "srun.md", differences: []difference{
		{row: "`gorun srun` without `--cpu-bind`, if Slurm gives ranks one mask", applies: dividesSharedMasks},
	}}
	// srunsPolicy is gorun's own placement by srun's rules.
	srunsPolicy = launcher{
		name: "srun-policy", command: "srun", inItsPlace: []string{"--dialect", "srun"}, only: machine,
		draw: func(d *draw) { drawSrunBinding(d); d.program() }, page: "srun.md", differences: srunDifferences,
	}
)

// dividesSharedMasks reports whether the only difference is that ranks have a part of a mask that srun gave to several.
func dividesSharedMasks(c comparison) bool {
	holders := map[string]int{}
	for _, r := range c.theirs.ranks {
		holders[r.cpus]++
	}
	isPart := func(ours, theirs rank) bool {
		outside := func(cpu string) bool { return !slices.Contains(strings.Split(theirs.cpus, ","), cpu) }
		if holders[theirs.cpus] > 1 && !slices.ContainsFunc(strings.Split(ours.cpus, ","), outside) {
			ours.cpus = theirs.cpus
		}
		return ours == theirs
	}
	return !c.srunHas("cpu-bind", "cpu_bind", "CPU_BIND") && c.ours.ending == ran && c.theirs.ending == ran &&
		slices.EqualFunc(c.ours.ranks, c.theirs.ranks, isPart)
}

var srunDifferences = []difference{
	{row: "`--cpus-per-task` with a binding", applies: func(c comparison) bool {
		if !c.binds || c.srunCPUs() == 0 || c.ours.ending != ran {
			return false
		}
		wide := c.srunHas("sockets", "ldoms", "none", "ntasks-per-socket", "fcyclic", "=multithread")
		isCutDown := coresOf(c.theirs) <= c.srunCoresNeeded() && (wide || sharesCPUs(c.theirs))
		return c.srunSays("Entire node must be allocated", "outside of job step allocation") ||
			c.srunSays("Cancelled pending job step") && c.srunCoresNeeded() > machineCores ||
			len(c.theirs.ranks) == len(c.ours.ranks) && isCutDown
	}},
	{row: "`--hint nomultithread` with `--cpu-bind`", applies: func(c comparison) bool {
		ownThreads := !sharesCPUs(c.ours) || c.srunHas("sockets", "ldom", "none")
		return c.srunHas("--hint=nomultithread") && c.srunHas("cpu-bind", "cpu_bind") && c.theirs.ending == ran &&
			(len(c.ours.ranks) == len(c.theirs.ranks) && ownThreads || c.gorunRefuses("at 1 hwthread per core"))
	}},
}

// srunCount returns the last number that some words give to a flag, in any of the forms of srunFlag, or 0.
func srunCount(words []string, letter, name string) (count int) {
	flag := regexp.MustCompile(` (?:--` + name + `[ =]|-` + cmp.Or(letter, "-"+name) + ` ?)(?:1-)?(\d+)`)
	for _, match := range flag.FindAllStringSubmatch(" "+strings.Join(words, " "), -1) {
		count, _ = strconv.Atoi(match[1])
	}
	return count
}

// srunCPUs returns the line's own CPUs per task, or 0.
func (c comparison) srunCPUs() int {
	asFlags := strings.ReplaceAll(c.command(), "SRUN_CPUS_PER_TASK", "--cpus-per-task")
	return srunCount(strings.Fields(asFlags), "c", "cpus-per-task")
}

func (c comparison) srunHas(texts ...string) bool  { return containsAny(c.command(), texts) }
func (c comparison) srunSays(texts ...string) bool { return containsAny(c.theirs.messages, texts) }

func (c comparison) gorunRefuses(cause string) bool {
	return c.ours.ending == refused && strings.Contains(c.ours.messages, cause)
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// coresOf counts the cores of the emulated machine that are in some rank's mask.
func coresOf(o outcome) int {
	cores := map[int]bool{}
	for _, r := range o.ranks {
		for cpu := range strings.SplitSeq(r.cpus, ",") {
			id, _ := strconv.Atoi(cpu)
			cores[id%machineCores] = true
		}
	}
	return len(cores)
}

// srunCoresNeeded returns the cores that it takes to give each rank its CPUs per task on cores of its own.
func (c comparison) srunCoresNeeded() int {
	perCore := machineThreads
	if c.srunHas("nomultithread", "threads-per-core") {
		perCore = 1
	}
	return len(c.ours.ranks) * ((c.srunCPUs() + perCore - 1) / perCore)
}

func sharesCPUs(o outcome) bool {
	var all []string
	for _, r := range o.ranks {
		all = append(all, strings.Split(r.cpus, ",")...)
	}
	slices.Sort(all)
	return len(all) != len(slices.Compact(all))
}

func drawSrun(d *draw) {
	if d.setting == cluster {
		drawSrunNodes(d)
	} else {
		drawSrunBinding(d)
	}
	if d.chance(30) {
		flag := pick(d, "-l", "-u", "-K", "-K1", "--kill-on-bad-exit=1", "--mpi=pmi2", "-s", "--overlap", "-J step",
			"-t 5", "--mem=5", "-p all", "-q normal", "-d singleton", "--wait=60", "-Q", "-v", "--export=ALL",
			"--propagate=STACK", "-D .", "-T 4", "-E", "-lu", "-uJstep", "--job-n step", "--unbuf", "--nice", "-k")
		d.words = append(d.words, strings.Fields(flag)...)
	}
	d.program()
}

// srunFlag adds a flag in one of the ways in which srun takes it. The letter may be "".
func (d *draw) srunFlag(letter, name string, value any) {
	switch form := d.IntN(4); {
	case letter != "" && form == 0:
		d.add("-"+letter, value)
	case letter != "" && form == 1:
		d.add(fmt.Sprint("-", letter, value))
	case form == 2:
		d.add("--"+name, value)
	default:
		d.add(fmt.Sprint("--", name, "=", value))
	}
}

// drawSlurmJob returns the number of nodes, which are the cluster's first.
func drawSlurmJob(d *draw) (nodes int) {
	nodes = d.between(1, clusterNodes)
	tasks := d.between(nodes, nodes*clusterCPUs)
	switch d.IntN(8) {
	case 0:
		d.allocate("-N", nodes)
	case 1:
		d.allocate("-N", nodes, "--exclusive")
	case 2:
		d.allocate("-n", tasks)
		nodes = (tasks + clusterCPUs - 1) / clusterCPUs
	case 3:
		d.allocate("-N", nodes, "-n", tasks)
	case 4:
		d.allocate("-N", nodes, "-n", tasks, "--exclusive")
	case 5:
		d.allocate("-N", nodes, "--ntasks-per-node", pick(d, 1, clusterCPUs, clusterCPUs))
	case 6:
		d.allocate(pick(d, "-N", "-n"), nodes, "-c", clusterCPUs)
	default:
		d.allocate("-N", nodes, "-n", nodes*clusterCPUs, "-m", pick(d, "cyclic", "plane=2", "block:block"))
	}
	return nodes
}

func drawSrunNodes(d *draw) {
	nodes := drawSlurmJob(d)
	some := func(count int) (hosts []string) {
		for _, i := range d.Perm(nodes)[:count] {
			hosts = append(hosts, fmt.Sprint("n", i+1))
		}
		return hosts
	}
	used := nodes
	switch {
	case d.chance(5): // Slurm 22.05's controller can die of a range of nodes that has no -n beside it
		d.srunFlag("N", "nodes", fmt.Sprint("1-", d.between(1, nodes)))
		d.srunFlag("n", "ntasks", d.between(1, nodes))
	case d.chance(6):
		order := slices.Concat(some(d.between(1, nodes)), some(1))
		if d.chance(50) {
			d.set("SLURM_HOSTFILE", d.file("hosts", order...))
		} else {
			d.add("-m", "arbitrary", "-w", strings.Join(order, ","))
		}
		return
	default:
		if d.chance(40) {
			used = d.between(1, nodes)
			d.srunFlag("N", "nodes", used)
		}
		if ranks := d.between(1, used*clusterCPUs); d.chance(60) {
			d.srunFlag("n", "ntasks", ranks)
		} else if d.chance(10) {
			d.set("SLURM_NTASKS", ranks)
		}
	}
	if d.chance(20) {
		d.srunFlag("", "ntasks-per-node", d.between(1, clusterCPUs))
	}
	if cpus := d.between(1, clusterCPUs); d.chance(20) {
		d.srunFlag("c", "cpus-per-task", cpus)
	} else if d.chance(5) {
		d.set("SRUN_CPUS_PER_TASK", cpus)
	}
	if order := pick(d, "block", "cyclic", "block:block", "cyclic:cyclic", "block,pack"); d.chance(25) {
		d.srunFlag("m", "distribution", pick(d, order, order, order, "plane=2"))
	} else if d.chance(5) {
		d.set("SLURM_DISTRIBUTION", order)
	}
	switch {
	case d.chance(15):
		d.srunFlag("w", "nodelist", strings.Join(some(d.between(1, used)), ","))
	case d.chance(3):
		d.add(pick(d, "-w", "-F"), "./"+d.file("hosts", some(used)...))
	case used < nodes && d.chance(30):
		d.srunFlag("x", "exclude", strings.Join(some(d.between(1, nodes-used)), ","))
	case used < nodes && d.chance(40):
		d.srunFlag("r", "relative", d.between(0, nodes-used))
	case nodes > 1 && d.chance(3):
		d.add(pick(d, "-xn1", "-r1"))
	}
	if d.chance(15) {
		d.add(pick(d, "-O", "--exact", "--exclusive", "--cpu-bind=none", "--cpu-bind=cores"))
	}
}

func drawSrunBinding(d *draw) {
	const threads = machineCores * machineThreads
	d.allocate("--exclusive")
	cpus := 1
	if d.chance(50) {
		cpus = pick(d, 1, 2, 2, 3, 4, 4, 8)
		d.srunFlag("c", "cpus-per-task", cpus)
	}
	d.srunFlag("n", "ntasks", d.between(1, min(threads/cpus, machineCores)))
	if d.chance(35) {
		order := pick(d, "block:block", "block:block", "block:cyclic", "block:fcyclic", "cyclic")
		d.srunFlag("m", "distribution", order)
	}
	d.binds = true
	switch kind := d.IntN(20); {
	case kind < 10:
		binding := pick(d, "cores", "cores", "cores", "threads", "threads", "sockets", "ldoms", "none", "rank_ldom")
		if d.chance(15) {
			d.set("SLURM_CPU_BIND", binding)
		} else {
			d.srunFlag("", pick(d, "cpu-bind", "cpu_bind"), pick(d, "", "", "verbose,")+binding)
		}
		if d.chance(15) {
			d.add(pick(d, "--threads-per-core=1", "--hint=nomultithread"))
		}
	case kind < 13:
		d.add("--cpu-bind=" + pick(d, "map_cpu:0,4,1,5,2,6,3,7", "mask_cpu:0x3,0xc,0x30,0xc0,0x300,0xc00,0x3000,0xc000",
			"map_ldom:3,2,1,0", "mask_ldom:0x3,0xc", "rank"))
	case kind < 18:
		d.add(pick(d, "--hint=nomultithread", "--hint=nomultithread", "--hint=multithread", "--hint=compute_bound",
			"--threads-per-core=1", "--ntasks-per-core=1", "--ntasks-per-core=2", "--ntasks-per-socket=4"))
	default:
		d.binds = false
	}
}
