//go:build system

package peers

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/lists"
	"gorun/placement/cpuset"
)

var intel = launcher{name: "intel", command: "mpiexec", library: "intelmpi",
	draw: drawIntel, page: "intel-mpi.md", differences: intelDifferences}

const (
	intelDomain = "I_MPI_PIN_DOMAIN"
	intelList   = "I_MPI_PIN_PROCESSOR_LIST"
	intelOrder  = "I_MPI_PIN_ORDER"
)

func drawIntel(d *draw) {
	d.words[0] = pick(d, "mpiexec", "mpirun", "mpiexec.hydra")
	if d.chance(15) {
		d.add(pick(d, "-l", "-prepend-rank", "-genvall", "-print-all-exitcodes", "-ordered-output"))
	}
	most := 7
	if d.setting == cluster {
		drawIntelHosts(d)
	} else {
		drawIntelPinning(d)
		most = pick(d, 2, 4, 4, machineCores, machineCores+2)
	}
	// Intel MPI counts cores by the CPUID instruction, by which every emulated hwthread looks like a core.
	if d.setting == machine || d.chance(85) {
		d.add(pick(d, "-n", "-np"), d.between(1, most))
	}
	d.program()
	if d.chance(15) {
		d.add(":", "-n", d.between(1, 3))
		d.program()
	}
}

// giveIntel sets a variable in one of the ways that the launcher heeds.
func giveIntel(d *draw, name string, value any) {
	switch d.IntN(6) {
	case 0:
		d.add("-genv", name, value)
	case 1:
		d.add(pick(d, "-genv", "-env"), fmt.Sprint(name, "=", value))
	default:
		d.set(name, value)
	}
}

func drawIntelHosts(d *draw) {
	hosts := d.someHosts()
	nodes := len(hosts)
	if d.chance(25) {
		hosts = slices.Insert(hosts, d.IntN(len(hosts)), pick(d, hosts...))
	}
	if d.chance(30) {
		hosts = lists.Map(hosts, func(host string) string { return fmt.Sprint(host, ":", d.between(1, 3)) })
	}
	switch d.IntN(10) {
	case 0:
		d.allocate("-N", nodes, "--ntasks-per-node", d.between(1, clusterCPUs))
	case 1:
		d.allocate("-n", d.between(1, clusterNodes*clusterCPUs-1))
	case 2:
		names := lists.Map(hosts, func(host string) string { return strings.Split(host, ":")[0] })
		d.set("PBS_NODEFILE", d.file("nodes", names...))
		d.set("PBS_JOBID", "1.head")
		d.set("PBS_ENVIRONMENT", "PBS_BATCH")
		d.set("I_MPI_HYDRA_BOOTSTRAP", "ssh")
	case 3, 4:
		d.add(pick(d, "-hosts", "-host"), strings.Join(hosts, ","))
	case 5:
		d.add(pick(d, "-f", "-hostfile"), d.file("hosts", hosts...))
	case 6, 7:
		d.add(pick(d, "-machinefile", "-machine"), d.file("hosts", hosts...))
	case 8:
		d.set("I_MPI_HYDRA_HOST_FILE", d.file("hosts", hosts...))
	}
	switch d.IntN(8) {
	case 0, 1, 2:
		d.add(pick(d, "-ppn", "-ppn", "-perhost", "-grr"), d.between(1, 3))
	case 3:
		d.add("-rr")
	case 4:
		giveIntel(d, "I_MPI_PERHOST", pick[any](d, 1, 2, 3, "all", "allcores"))
	}
	if d.chance(15) {
		giveIntel(d, "I_MPI_JOB_RESPECT_PROCESS_PLACEMENT", pick(d, "0", "off", "1"))
	}
	if d.chance(10) {
		d.add(pick(d, []any{"-r", "ssh"}, []any{"-s", 0}, []any{"-binding", "pin=1"}, []any{"-bind-to", "core"})...)
	}
}

func drawIntelPinning(d *draw) {
	d.binds = true
	switch kind := d.IntN(20); {
	case kind == 0:
		giveIntel(d, "I_MPI_PIN", pick(d, "off", "0", "no", "disable"))
	case kind <= 5:
		giveIntel(d, intelList, pick(d, "0-5", "0-15", "2-11", "1,3,5,7,9,11", "0,4", "allcores", "allcores",
			"7,3,5,1", "all", "allcores:map=scatter"))
	case kind == 6:
		giveIntel(d, intelDomain, pick(d, "[0xf,0xf0]", "[0x303,0xc0c,0x3030,0xc0c0]", "[f0,f]"))
	case kind <= 11:
		giveIntel(d, "OMP_NUM_THREADS", pick(d, 1, 2, 2, 3, 4))
		giveIntel(d, intelDomain, pick(d, "omp", "omp", "omp", "omp:compact", "omp:scatter", "omp:platform"))
	default:
		giveIntel(d, intelDomain, pick(d, "auto", "auto", "auto:compact", "auto:scatter", "core", "socket", "numa",
			"node", "cache2", "cache3", "1", "2", "4", "2:compact"))
	}
	if d.chance(35) {
		giveIntel(d, intelOrder, pick(d, "compact", "scatter", "spread", "bunch", "range"))
	}
	if d.chance(15) {
		giveIntel(d, "I_MPI_PIN_CELL", pick(d, "core", "unit"))
	}
	if d.chance(10) {
		giveIntel(d, "I_MPI_PIN_PROCESSOR_EXCLUDE_LIST", pick(d, "15", "6,14"))
	}
}

// intelValue returns the value that a line gives a variable, in any of the ways of giveIntel.
func intelValue(c comparison, name string) string {
	if i := slices.Index(c.words, name); i >= 0 {
		return c.words[i+1]
	}
	for _, word := range slices.Concat(c.words, c.variables) {
		if value, sets := strings.CutPrefix(word, name+"="); sets {
			return value
		}
	}
	return ""
}

func masksOf(o outcome) []cpuset.CPUs {
	return lists.Map(o.ranks, func(r rank) cpuset.CPUs {
		mask, _ := cpuset.Parse[cpuset.CPU](r.cpus)
		return mask
	})
}

func areDisjoint(masks []cpuset.CPUs) bool {
	return cpuset.Join(masks...).Len() == lists.Sum(masks, cpuset.CPUs.Len)
}

// onlyMasksDiffer returns a test for the comparisons in which the same ranks ran, and that pass a further test.
func onlyMasksDiffer(test func(c comparison, theirs, ours []cpuset.CPUs) bool) func(comparison) bool {
	sameRank := func(a, b rank) bool { return a.number == b.number && a.program == b.program && a.host == b.host }
	return func(c comparison) bool {
		return c.theirs.ending == ran && c.ours.ending == ran &&
			slices.EqualFunc(c.theirs.ranks, c.ours.ranks, sameRank) && test(c, masksOf(c.theirs), masksOf(c.ours))
	}
}

var intelDifferences = []difference{{
	row: "`-hosts n1:2`, a lone host with a count",
	applies: func(c comparison) bool {
		unreached := func(word string) bool {
			return strings.Contains(word, ":") && strings.Contains(c.theirs.messages, "bstrap_proxy on "+word+" ")
		}
		return c.ours.ending == ran && slices.ContainsFunc(c.words, unreached)
	},
}, {
	row: "`I_MPI_PIN_PROCESSOR_LIST=7,3,5`, not in ascending order",
	applies: onlyMasksDiffer(func(c comparison, _, ours []cpuset.CPUs) bool {
		written := strings.Split(intelValue(c, intelList), ",")
		for i, mask := range ours {
			if mask.String() != written[i%len(written)] {
				return false
			}
		}
		return !slices.IsSorted(written)
	}),
}, {
	row: "`I_MPI_PIN_PROCESSOR_LIST` with `all`, `allsocks`, `map=`, `grain=`, `shift=` or `offset=`",
	applies: onlyMasksDiffer(func(c comparison, _, _ []cpuset.CPUs) bool {
		return strings.Contains(c.theirs.messages, "error parsing processor list")
	}),
}, {
	row: "`I_MPI_PIN_DOMAIN=[f0,f]`, without `0x` or not with one mask for each rank",
	applies: onlyMasksDiffer(func(c comparison, _, ours []cpuset.CPUs) bool {
		bits := func(cpus cpuset.CPUs) int { return lists.Sum(slices.Collect(cpus.All()), bitOf) }
		written := strings.Split(strings.Trim(strings.ReplaceAll(intelValue(c, intelDomain), "0x", ""), "[]"), ",")
		for i, mask := range ours {
			want, _ := strconv.ParseInt(written[i%len(written)], 16, 0)
			excluded, _ := cpuset.Parse[cpuset.CPU](intelValue(c, "I_MPI_PIN_PROCESSOR_EXCLUDE_LIST"))
			if bits(mask) != int(want)&^bits(excluded) {
				return false
			}
		}
		return strings.Contains(c.theirs.messages, "parse_affinity_list")
	}),
}, {
	row: "domains that fit the node, but not each rank's package or part of it",
	applies: onlyMasksDiffer(func(c comparison, theirs, ours []cpuset.CPUs) bool {
		short := slices.ContainsFunc(theirs, func(mask cpuset.CPUs) bool { return mask.Len() < ours[0].Len() })
		return intelValue(c, intelDomain) != "" && areDisjoint(ours) && lists.AllSame(ours, cpuset.CPUs.Len) &&
			(!areDisjoint(theirs) || short && !lists.AllSame(theirs, cpuset.CPUs.Len))
	}),
}, {
	row: "domains of NUMA nodes, in the order `spread` or `scatter`",
	applies: onlyMasksDiffer(func(c comparison, theirs, ours []cpuset.CPUs) bool {
		domain := intelValue(c, intelDomain)
		return domain == "numa" && slices.Contains([]string{"spread", "scatter"}, intelValue(c, intelOrder)) &&
			theirs[0].Within(ours[0]) && theirs[0] != ours[0]
	}),
}}

func bitOf(cpu cpuset.CPU) int { return 1 << cpu }
