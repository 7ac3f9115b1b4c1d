//go:build system

package peers

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	openMPI4 = launcher{name: "openmpi4", command: "mpirun.openmpi",
		// Its daemons crash now and then as they map the topology into shared memory.
		env:  append([]string{"OMPI_MCA_rtc_hwloc_vmhole=none"}, openMPIAsRoot...),
		draw: drawOpenMPI, page: "open-mpi.md", differences: openMPIDifferences}
	openMPI5 = launcher{name: "openmpi5", command: "mpirun", library: "openmpi5", env: openMPIAsRoot,
		draw: drawOpenMPI, page: "open-mpi.md", differences: openMPIDifferences}

	openMPIAsRoot = []string{"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"}
)

var openMPIDifferences = []difference{
	{"flags that the release lacks, or refuses together", func(c comparison) bool {
		return onlyGorunRuns(c) && mpirunSays(c, "policy is not recognized|directive is not recognized|"+
			"unrecognized modifier|Conflicting directives|too many directives|conflicting binding policy|"+
			"cannot be combined with a binding|Binding is performed to the first|must map by an object|"+
			"directive was also given to map to an object level|not enough node entries")
	}},
	{"`--bind-to hwthread` where CPUs are cores", func(c comparison) bool {
		return onlyGorunRuns(c) && !isORTE(c) && inLine(c, "--bind-to hwthread") && !inLine(c, "--use-hwthread-cpus")
	}},
	{"more ranks than a host or object has room for, while others have room", func(c comparison) bool {
		return onlyGorunRuns(c) && (mpirunSays(c, "more processes than cpus|more cpus than are available") ||
			mpirunSays(c, "no available cpus|more than one package|Out of resource|lost communication") &&
				inLine(c, asksForCPUs) ||
			isORTE(c) && mpirunSays(c, "not enough slots|more processes than the ppr") && inLine(c, hasPattern))
	}},
	{"`--oversubscribe` without `--bind-to`", func(c comparison) bool {
		unbound := func(r rank) bool { return strings.Count(r.cpus, ",")+1 == machineCores*machineThreads }
		return sameHostsAndCount(c) && oversubscribes(c) && !inLine(c, "--bind-to") && everyRank(c.theirs, unbound)
	}},
	{"`--oversubscribe`, mapped by an object or by default", func(c comparison) bool {
		return sameCount(c) && !isORTE(c) && oversubscribes(c) && !inLine(c, "--map-by (slot|node)|"+hasPattern) &&
			exceedsGorunsShare(c)
	}},
	{"a later program's ranks past the slots", func(c comparison) bool {
		firstProgram := func(o outcome) []rank {
			return slices.DeleteFunc(slices.Clone(o.ranks), func(r rank) bool { return r.program > 0 })
		}
		return sameCount(c) && oversubscribes(c) && slices.Equal(firstProgram(c.theirs), firstProgram(c.ours))
	}},
	{"`ppr:N:OBJECT` or `--npersocket` without `--bind-to`", func(c comparison) bool {
		return sameHostsAndCount(c) && isORTE(c) && inLine(c, `ppr:\d+:|--npersocket`) &&
			!inLine(c, "(?i)--bind-to|binding_policy|pe=")
	}},
	{"`ppr:N:OBJECT` with a count of ranks that N does not divide", func(c comparison) bool {
		return c.theirs.ending != ran && c.ours.ending == ran && !isORTE(c) && inLine(c, `ppr:[2-9]|--npersocket`) &&
			mpirunSays(c, "PMIX_ERR_UNPACK")
	}},
	{"`ppr:N:OBJECT` without a count of ranks, on too few slots", func(c comparison) bool {
		wantsMore := len(c.ours.ranks) > len(c.theirs.ranks) || strings.Contains(c.ours.messages, "in the slots")
		return c.theirs.ending == ran && wantsMore && isORTE(c) && inLine(c, `ppr:\d+:numa`) && !inLine(c, hasCount)
	}},
	{"`--nolocal` without a count of ranks", func(c comparison) bool {
		return onlyGorunRuns(c) && isORTE(c) && inLine(c, "--nolocal") && !inLine(c, hasCount) &&
			mpirunSays(c, "not enough slots|more processes than the ppr")
	}},
	{"a binding that some host has too few CPUs for", func(c comparison) bool {
		return c.theirs.ending == failed && c.ours.ending == refused && isORTE(c) && inLine(c, asksForCPUs) &&
			strings.Contains(c.ours.messages, "cannot place")
	}},
	{"`:span`", func(c comparison) bool {
		return sameCount(c) && isORTE(c) && inLine(c, ":span") && exceedsGorunsShare(c)
	}},
	{"`--map-by node` on hosts with unequal slots", func(c comparison) bool {
		return c.ours.ending == ran && (sameCount(c) || mpirunSays(c, "failed to map")) &&
			inLine(c, "--map-by node|--bynode|policy=node") && hasUnequalSlots(c)
	}},
	{"`--map-by seq` with `--bind-to`", func(c comparison) bool {
		return sameHostsAndCount(c) && isORTE(c) && inLine(c, "--map-by seq.* --bind-to")
	}},
	{"`pe=N` with shared CPUs", func(c comparison) bool {
		return c.theirs.ending == ran && c.ours.ending == ran && inLine(c, "(?i)pe=|--cpus-per-proc") &&
			(inLine(c, "overload-allowed") || isORTE(c) && oversubscribes(c) && sameHostsAndCount(c))
	}},
	{"a rankfile that gives a CPU to two ranks", func(c comparison) bool {
		return onlyGorunRuns(c) && !isORTE(c) && mpirunSays(c, "Overlapping CPU Set")
	}},
	{"a rankfile of kernel ids, where each hardware thread has a cache of its own", func(c comparison) bool {
		isThreadOf := func(a, b rank) bool { return slices.Contains(strings.Split(b.cpus, ","), a.cpus) }
		return sameHostsAndCount(c) && inLine(c, "rank_file_physical") &&
			slices.EqualFunc(c.theirs.ranks, c.ours.ranks, isThreadOf)
	}},
	{"ranks that exit at once", func(c comparison) bool {
		return c.theirs.ending == hung && c.ours.ending == ran && !isORTE(c) &&
			slices.Equal(c.theirs.ranks, c.ours.ranks)
	}},
	{"a range in `--cpu-set`", func(c comparison) bool {
		return c.ours.ending == ran && !isORTE(c) && inLine(c, `--cpu-set \d+-\d+`) &&
			(len(c.theirs.ranks) == 1 || mpirunSays(c, "PE-LIST"))
	}},
}

// Patterns for inLine.
const (
	asksForCPUs = "(?i)--bind-to|binding_policy|pe=|--cpus-per-proc|--map-by (socket|numa|core|hwthread|ppr)"
	hasCount    = " -(n|np|c) "
	hasPattern  = "ppr:| -N |pernode|--npersocket"
)

func isORTE(c comparison) bool { return c.launcher == "openmpi4" }

// inLine reports whether a line's variables and words, joined by spaces, match a pattern.
func inLine(c comparison, pattern string) bool {
	return regexp.MustCompile(pattern).MatchString(strings.Join(slices.Concat(c.variables, c.words), " "))
}

func mpirunSays(c comparison, pattern string) bool {
	return regexp.MustCompile(pattern).MatchString(strings.Join(strings.Fields(c.theirs.messages), " "))
}

func oversubscribes(c comparison) bool { return inLine(c, "oversubscribe") }
func onlyGorunRuns(c comparison) bool  { return c.theirs.ending == refused && c.ours.ending == ran }

func sameCount(c comparison) bool {
	return c.theirs.ending == ran && c.ours.ending == ran && len(c.theirs.ranks) == len(c.ours.ranks)
}

func sameHostsAndCount(c comparison) bool {
	return sameCount(c) && slices.EqualFunc(c.theirs.ranks, c.ours.ranks, func(a, b rank) bool {
		return a.host == b.host && a.program == b.program
	})
}

func everyRank(o outcome, is func(rank) bool) bool {
	return !slices.ContainsFunc(o.ranks, func(r rank) bool { return !is(r) })
}

// exceedsGorunsShare reports whether mpirun has put more ranks on some host than gorun has.
func exceedsGorunsShare(c comparison) bool {
	more := map[string]int{}
	for i, r := range c.theirs.ranks {
		more[r.host]++
		more[c.ours.ranks[i].host]--
	}
	return !everyRank(c.theirs, func(r rank) bool { return more[r.host] <= 0 })
}

// hasUnequalSlots reports whether a line's hosts have different counts, or a Slurm job shares its tasks unevenly.
func hasUnequalSlots(c comparison) bool {
	text := strings.Join(c.words, " ") + " " + c.files["hosts"]
	counts := regexp.MustCompile(`(?:n\d:|head:|slots=)(\d+)`).FindAllStringSubmatch(text, -1)
	return slices.Contains(c.allocation, "-n") ||
		slices.ContainsFunc(counts, func(count []string) bool { return count[1] != counts[0][1] })
}

func drawOpenMPI(d *draw) {
	slots := machineCores
	switch {
	case d.setting == cluster:
		slots = drawOpenMPIHosts(d)
	case d.chance(10):
		drawOpenMPIRankfile(d)
		return
	default:
		if d.chance(10) {
			slots = d.between(2, machineCores)
			d.add("-H", fmt.Sprint("localhost:", slots))
		}
	}
	slots = min(slots, drawOpenMPIMapping(d))
	drawOpenMPIBinding(d)
	drawOpenMPIEnvironment(d)

	ranks := d.between(1, slots)
	if oversubscribed := d.chance(15); oversubscribed && d.chance(70) {
		d.add("--oversubscribe")
		ranks += d.between(0, 3)
	} else if oversubscribed {
		setOpenMPIParameter(d, "rmaps_base_oversubscribe=1", "rmaps_default_mapping_policy=:oversubscribe")
	} else if d.chance(5) {
		ranks = slots + 1
	}
	switch count := pick(d, "-np", "-np", "-n", "-c"); {
	case d.chance(20):
	case ranks > 1 && d.chance(15):
		first := d.between(1, ranks-1)
		d.add(count, first)
		d.program()
		d.add(":", count, ranks-first)
	default:
		d.add(count, ranks)
	}
	d.program()
}

func drawOpenMPIHosts(d *draw) (slots int) {
	hosts := d.someHosts()
	if d.chance(30) {
		nodes := d.between(1, clusterNodes)
		if slots = nodes * d.between(1, clusterCPUs); d.chance(70) {
			d.allocate("-N", nodes, "--ntasks-per-node", slots/nodes)
		} else {
			slots = d.between(nodes, nodes*clusterCPUs)
			d.allocate("-N", nodes, "-n", slots)
		}
		if nodes < clusterNodes || d.chance(30) {
			return slots
		}
		d.add(pick(d, "-H", "--hostfile"))
		if d.words[len(d.words)-1] == "-H" {
			d.add(strings.Join(hosts, ","))
		} else {
			d.add(d.file("hosts", hosts...))
		}
		return len(hosts)
	}
	if d.chance(25) {
		hosts[d.IntN(len(hosts))] = "head"
		if len(hosts) > 1 && d.chance(30) {
			d.add("--nolocal")
		}
	}
	var list, file []string
	counted, each, repeated := d.chance(70), d.between(1, 3), d.chance(50)
	for _, host := range hosts {
		if d.chance(25) {
			each = d.between(1, 3)
		}
		switch {
		case counted:
			list, file = append(list, fmt.Sprint(host, ":", each)), append(file, fmt.Sprint(host, " slots=", each))
			slots += each
		case repeated:
			list, file, slots = append(list, host, host), append(file, host, host), slots+2
		default:
			list, file, slots = append(list, host), append(file, host), slots+1
		}
	}
	if d.chance(50) {
		d.add(pick(d, "-H", "--host", "-host"), strings.Join(list, ","))
		return slots
	}
	d.add(pick(d, "--hostfile", "-machinefile"), d.file("hosts", file...))
	if d.chance(15) {
		d.add("-H", hosts[len(hosts)-1])
		return 1
	}
	return slots
}

// drawOpenMPIMapping returns how many ranks the mapping is likely to have room for.
func drawOpenMPIMapping(d *draw) (room int) {
	room, modifier := machineCores, ""
	if d.setting == machine && d.chance(25) {
		width := pick(d, 1, 2, 2, 2, 3, 4)
		room, modifier, d.binds = room/width, fmt.Sprint(pick(d, ":pe=", ":PE="), width), true
	}
	switch n := d.between(1, 2); pick(d, "default", "default", "object", "object", "hosts", "hosts", "ppr", "older") {
	case "object":
		if modifier == "" && d.chance(20) {
			modifier = ":span"
		}
		d.add("--map-by", pick(d, "socket", "socket", "numa", "numa", "core", "hwthread")+modifier)
		d.binds = d.setting == machine
	case "hosts":
		if d.setting == cluster && d.allocation == nil && d.chance(15) {
			d.add("--map-by", "seq")
		} else {
			d.add("--map-by", pick(d, "slot", "node", "node")+modifier)
		}
	case "ppr":
		object := pick(d, "node", "socket", "numa")
		d.add("--map-by", fmt.Sprint("ppr:", n, ":", object, modifier))
		d.binds = d.setting == machine && (modifier != "" || object != "node")
		room = min(room, n*machineSockets)
	case "older":
		d.add(pick(d, []any{"-N", n}, []any{"-npernode", n}, []any{"--pernode"}, []any{"--bynode"},
			[]any{"--npersocket", n})...)
		d.binds, room = d.setting == machine && slices.Contains(d.words, "--npersocket"), n*machineSockets
	default:
		d.binds = d.setting == machine && d.chance(15)
		if d.binds {
			d.add("--cpu-set", pick(d, "0,1", "1,2,3", "4,6", "0-3"))
			room = 2
		} else if d.chance(15) {
			setOpenMPIParameter(d, "rmaps_base_mapping_policy=node", "rmaps_default_mapping_policy=node")
		}
	}
	if d.chance(10) {
		ownOrder := map[string]string{"openmpi4": "core", "openmpi5": "fill"}[d.launcher]
		d.add("--rank-by", pick(d, "slot", "node", ownOrder))
	}
	return room
}

func drawOpenMPIBinding(d *draw) {
	if d.setting == cluster {
		if d.chance(30) {
			d.add("--bind-to", pick(d, "none", "none", "core", "core:overload-allowed"))
		}
		return
	}
	if d.chance(15) {
		d.add("--use-hwthread-cpus")
	}
	if d.binds && d.chance(50) {
		return
	}
	d.binds = true
	if d.chance(10) {
		setOpenMPIParameter(d, "hwloc_base_binding_policy=core", "hwloc_default_binding_policy=core")
	} else {
		d.add("--bind-to", pick(d, "core", "core", "core", "core", "socket", "numa", "hwthread", "none",
			"core:overload-allowed"))
	}
}

func drawOpenMPIEnvironment(d *draw) {
	if d.chance(20) {
		d.set("OMP_NUM_THREADS", pick(d, 1, 2, 4))
	}
	if d.chance(25) {
		d.add(pick(d, []any{"-x", "PATH"}, []any{"-x", "OMP_NUM_THREADS=2"}, []any{"--mca", "btl", "self,tcp"},
			[]any{"--tag-output"}, []any{"--report-bindings"}, []any{"--wdir", "."}, []any{"--report-pid", "+"})...)
	}
}

// setOpenMPIParameter sets the release's form of a parameter, in a variable or by --mca.
func setOpenMPIParameter(d *draw, older, newer string) {
	prefix, assignment := "PRTE_MCA_", newer
	if d.launcher == "openmpi4" {
		prefix, assignment = "OMPI_MCA_", older
	}
	if name, value, _ := strings.Cut(assignment, "="); d.chance(50) {
		d.set(prefix+name, value)
	} else {
		d.add("--mca", name, value)
	}
}

func drawOpenMPIRankfile(d *draw) {
	const coresInSocket = machineCores / machineSockets
	kernelIDs := d.launcher == "openmpi4" && d.chance(40)
	var lines []string
	for rank, core := range d.Perm(machineCores)[:d.between(1, machineCores)] {
		slot := pick(d, fmt.Sprint(core), fmt.Sprint(core/coresInSocket, ":", core%coresInSocket),
			fmt.Sprint(core/2, "-", core))
		if kernelIDs {
			slot = fmt.Sprint(core + pick(d, 0, machineCores))
		}
		lines = append(lines, fmt.Sprintf("rank %d=localhost slot=%s", rank, slot))
	}
	if kernelIDs {
		d.add("--mca", "rmaps_rank_file_physical", 1)
	}
	d.binds = true
	d.add("--rankfile", d.file("ranks", lines...))
	if d.chance(50) {
		d.add("-np", d.between(1, len(lines)))
	}
	d.program()
}
