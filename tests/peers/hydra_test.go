//go:build system

package peers

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

var (
	hydra4 = launcher{name: "hydra4", command: "mpiexec.mpich",
		draw: drawHydra, page: "hydra.md", differences: hydraDifferences}
	hydra5 = launcher{name: "hydra5", command: "mpiexec", library: "mpich5",
		draw: drawHydra, page: "hydra.md", differences: hydraDifferences}
)

var hydraDifferences = []difference{
	{"hosts or `-ppn` for each program, on the command line", func(c comparison) bool {
		return c.theirs.ending == refused && secondSetting.MatchString(c.theirs.messages) && c.ours.ending == ran
	}},
	{"ranks that exit at once", func(c comparison) bool {
		return c.theirs.status == 128+int(syscall.SIGPIPE) && c.ours.ending == ran
	}},
	{"hosts out of Slurm's order, in a Slurm job", func(c comparison) bool {
		return c.allocation != nil && c.theirs.ending == ran && c.ours.ending == ran &&
			slices.Equal(c.theirs.ranks, withHostsSorted(c.ours.ranks))
	}},
	{"a host named again after another, in a Slurm job", func(c comparison) bool {
		listed := hostName.FindAllString(c.files["hosts"]+strings.Join(c.words, " "), -1)
		turns, distinct := slices.Compact(slices.Clone(listed)), slices.Compact(slices.Sorted(slices.Values(listed)))
		strays := func(r rank) bool { return !slices.Contains(listed, r.host) }
		samePrograms := slices.EqualFunc(c.theirs.ranks, c.ours.ranks, func(a, b rank) bool {
			return a.program == b.program
		})
		return c.allocation != nil && len(turns) > len(distinct) &&
			c.ours.ending == ran && !slices.ContainsFunc(c.ours.ranks, strays) &&
			(samePrograms || strings.Contains(c.theirs.messages, "Only allocated"))
	}},
}

var (
	hostName      = regexp.MustCompile(`\bn\d\b`)
	secondSetting = regexp.MustCompile(`duplicate (host|setting: ppn)`)
)

// withHostsSorted renames the hosts, so that they first appear in the order of their names.
func withHostsSorted(ranks []rank) []rank {
	var hosts []string
	for _, r := range ranks {
		if !slices.Contains(hosts, r.host) {
			hosts = append(hosts, r.host)
		}
	}
	sorted, renamed := slices.Sorted(slices.Values(hosts)), slices.Clone(ranks)
	for i, r := range ranks {
		renamed[i].host = sorted[slices.Index(hosts, r.host)]
	}
	return renamed
}

// A hydraLine holds the flags that are for the whole job, each with its values. hydra takes them before any program.
type hydraLine struct {
	*draw
	global [][]any
}

func (h *hydraLine) flag(words ...any) { h.global = append(h.global, words) }

// flagOrVariable gives a value in one of the two ways.
func (h *hydraLine) flagOrVariable(flag, variable, value string) {
	if h.chance(20) {
		h.set(variable, value)
	} else {
		h.flag(flag, value)
	}
}

func drawHydra(d *draw) {
	h := &hydraLine{draw: d}
	mostRanks := 9
	if d.setting == cluster {
		h.drawHosts()
	} else {
		h.drawBinding()
		mostRanks = pick(d, 4, machineCores, machineCores*machineThreads+2)
	}
	if d.chance(25) {
		h.flag("-ppn", d.between(1, 3))
	}
	h.drawOtherFlags()
	h.drawPrograms(mostRanks)
}

// hostsWithSlots may name a host again, at once or later.
func (h *hydraLine) hostsWithSlots() []string {
	hosts := h.someHosts()
	for h.chance(30) {
		hosts = slices.Insert(hosts, h.IntN(len(hosts)+1), pick(h.draw, hosts...))
	}
	withSlots := pick(h.draw, 0, 50, 100)
	for i := range hosts {
		if h.chance(withSlots) {
			hosts[i] += fmt.Sprint(":", h.between(1, 3))
		}
	}
	return hosts
}

func (h *hydraLine) drawHosts() {
	switch h.IntN(10) {
	case 0: // this host alone
	case 1, 2, 3:
		nodes := h.between(1, clusterNodes)
		h.allocate(pick(h.draw,
			[]any{"-N", nodes},
			[]any{"-N", nodes, "--ntasks-per-node", h.between(1, clusterCPUs)},
			[]any{"-n", h.between(1, clusterNodes*clusterCPUs)},
			[]any{"-n", nodes, "-c", clusterCPUs},
			[]any{"-N", nodes, "--exclusive"})...)
	case 4:
		h.allocate("-N", clusterNodes, "--ntasks-per-node", h.between(1, clusterCPUs))
		h.nameHosts()
	case 5: // both launchers know a PBS job by its variables, and reach its hosts by ssh if they are told to
		var nodeFile []string
		for _, host := range h.someHosts() {
			nodeFile = append(nodeFile, slices.Repeat([]string{host}, h.between(1, 3))...)
		}
		h.set("PBS_NODEFILE", h.file("nodes", nodeFile...))
		h.set("PBS_JOBID", "7.head")
		h.set("PBS_ENVIRONMENT", "PBS_BATCH")
		h.flag("-launcher", "ssh")
		if h.chance(30) {
			h.flag("-f", "nodes")
		}
	default:
		h.nameHosts()
		if h.chance(15) {
			h.flagOrVariable(pick(h.draw, "-launcher", "-bootstrap"), "HYDRA_LAUNCHER", pick(h.draw, "ssh", "fork"))
		}
	}
}

func (h *hydraLine) nameHosts() {
	hosts := h.hostsWithSlots()
	if h.chance(50) {
		h.flag(pick(h.draw, "-hosts", "-hosts", "-host", "--hosts", "-hostlist"), strings.Join(hosts, ","))
		return
	}
	if h.chance(20) {
		hosts = append([]string{"# the hosts", ""}, hosts...)
	}
	flag := pick(h.draw, "-f", "-f", "-machinefile", "-hostfile")
	h.flagOrVariable(flag, "HYDRA_HOST_FILE", h.file("hosts", hosts...))
}

func (h *hydraLine) drawBinding() {
	h.binds = true
	objects := func() string {
		object := pick(h.draw, "hwthread", "core", "core", "l2cache", "l3cache", "numa", "socket", "package", "machine")
		if most := map[string]int{"hwthread": 4, "core": 4, "numa": 3, "socket": 2}[object]; most > 0 && h.chance(40) {
			object += fmt.Sprint(":", h.between(1, most))
		}
		return object
	}
	binding := objects()
	switch h.IntN(10) {
	case 0:
		binding = pick(h.draw, "none", "rr")
	case 1:
		masks := texts([]any{h.IntN(4), fmt.Sprint(h.between(4, 7), "+", h.between(8, 11)), "12-15x2"})
		binding = "user:" + strings.Join(masks[:h.between(1, len(masks))], ",")
	case 2, 3, 4:
		h.flagOrVariable("-map-by", "HYDRA_MAPPING", objects())
	}
	h.flagOrVariable(pick(h.draw, "-bind-to", "-bind-to", "--bind-to", "-binding"), "HYDRA_BINDING", binding)
	if h.chance(15) {
		h.allocate("--exclusive", "-n", h.between(1, machineCores))
	}
}

func (h *hydraLine) drawOtherFlags() {
	for _, flag := range [][]any{
		{"-genv", "A", "1"}, {"-genv", "B=2"}, pick(h.draw, []any{"-genvall"}, []any{"-genvlist", "PATH,HOME"}),
		pick(h.draw, []any{"-l"}, []any{"-prepend-rank"}, []any{"-prepend-pattern", "%h/%r:"}),
		{"-usize", pick(h.draw, "SYSTEM", "INFINITE", "20")}, {"-print-all-exitcodes"}, {"-disable-auto-cleanup"},
	} {
		if h.chance(8) {
			h.flag(flag...)
		}
	}
	if h.chance(20) {
		h.set("OMP_NUM_THREADS", h.between(1, 4))
	}
}

func (h *hydraLine) drawPrograms(mostRanks int) {
	programs := make([][]any, pick(h.draw, 1, 1, 1, 2, 2, 3))
	ownHosts := h.setting == cluster && len(programs) > 1 && len(h.global) == 0 && h.allocation == nil && h.chance(50)
	for i := range programs {
		if h.chance(80) {
			programs[i] = []any{pick(h.draw, "-n", "-n", "-np", "-N"), h.between(1, max(mostRanks/len(programs), 1))}
		}
		if h.chance(10) {
			programs[i] = append(programs[i], pick(h.draw, []any{"-env", "C", "3"}, []any{"-wdir", "."})...)
		}
		if h.chance(5) { // perhaps a second one
			programs[i] = append(programs[i], "-ppn", h.between(1, 3))
		}
		if ownHosts {
			programs[i] = append(programs[i], "-host", h.someHosts()[0])
		}
		programs[i] = append(programs[i], "./probe", i)
	}
	for _, flag := range h.global {
		if later := h.IntN(len(programs)); h.chance(15) {
			programs[later] = slices.Concat(flag, programs[later])
		} else {
			h.add(flag...)
		}
	}
	if h.chance(15) {
		var lines []string
		for _, program := range programs {
			lines = append(lines, strings.Join(texts(program), " "))
		}
		h.add("-configfile", h.file("programs", lines...))
		return
	}
	for i, program := range programs {
		if i > 0 {
			h.add(":")
		}
		h.add(program...)
	}
}
