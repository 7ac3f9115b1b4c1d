package layouts

import (
	"slices"
	"strconv"

	"gorun/internal/spec"
	opt "gorun/internal/spec/options"
	"gorun/internal/sys/environ"
	"gorun/placement"
)

// fixed is what the user has chosen, which no candidate may change.
type fixed struct {
	ranks, smt, coreKind, gpus, lend bool
	// threads is 0 if any count may be tried. width says that the user's flags also give the CPUs of a rank.
	threads int
	width   bool
}

func findFixed(line spec.CommandLine, usual *planned) (fixed, error) {
	given, err := line.Expand()
	has := func(names ...string) bool { return given.Find(opt.Named(names...)) != nil }
	app := usual.spec.Request.Apps[0]
	mapping, _ := app.Policy.Layout.(placement.RoundRobin)
	f := fixed{
		ranks: has("np", "npernode", "pernode", "ntasks-per-gpu") || app.Policy.GPUs > 0 || app.Sequence != nil ||
			mapping.PerObject > 0 || app.Policy.PerNode > 0 && has("N", "map-by") && !usual.bySrun() ||
			has("c") && !usual.bySrun() || usual.spec.Programs[0].Roles != nil,
		smt:      app.Policy.Unit == placement.HWThread || has("hint", "threads-per-core"),
		coreKind: has("core-kind"),
		lend:     has("lend"),
		gpus:     has("gpus", "gpus-per-node", "gpus-per-socket", "gres", "gpu-bind"),
		width: mapping.CPUsPerRank > 0 || has("cpus-per-task", "cpus-per-gpu", "depth") ||
			has("c") && usual.bySrun(),
	}
	if f.width || usual.threadsGiven() > 0 {
		f.threads = usual.threads()
	}
	return f, err
}

// realize returns the first way to write a proposal that gives a sound plan, and that plan, or nil if none does.
func (j *usersJob) realize(p proposal) ([]string, *planned) {
	if j.fixed.threads > 0 {
		p.threads = j.fixed.threads
	}
	for _, flags := range j.spellings(p) {
		found, err := j.plan(flags)
		if err != nil {
			continue
		}
		if p.threads == 0 {
			p.threads = found.threads()
			return j.realize(p)
		}
		counted := len(found.Plan.Ranks) == p.ranks && found.threads() == p.threads
		maySMT := p.smt || j.fixed.smt || j.fixed.width
		if counted && found.sound() && (maySMT || !found.usesSMT()) &&
			len(found.nodesUsed()) >= len(j.usual.nodesUsed()) {
			return flags, found
		}
	}
	return nil, nil
}

// spellings returns the ways to write a proposal as flags, plainest first.
func (j *usersJob) spellings(p proposal) (all [][]string) {
	var rest []string
	if p.threads > 0 && j.fixed.threads == 0 {
		export := "-x"
		if j.usual.bySrun() {
			export = "--set-env" // srun's -x excludes hosts
		}
		rest = append(rest, export, environ.NumThreads+"="+strconv.Itoa(p.threads))
	}
	if p.smt {
		rest = append(rest, "--use-hwthread-cpus")
	}
	if p.performance {
		rest = append(rest, "--core-kind", string(placement.PerformanceCores))
	}
	if p.ranksPerGPU > 0 {
		rest = append(rest, "--ntasks-per-gpu", strconv.Itoa(p.ranksPerGPU))
	}
	for _, count := range j.counts(p) {
		for _, width := range j.widths(p) {
			all = append(all, slices.Concat(count, width, rest))
		}
	}
	return all
}

// counts returns the ways to ask for a proposal's ranks. A count per node also lifts the limit of one slot on the hosts
// that -H names without a count.
func (j *usersJob) counts(p proposal) [][]string {
	if j.fixed.ranks {
		return [][]string{nil}
	}
	counts := [][]string{{"-np", strconv.Itoa(p.ranks)}}
	if nodes := len(j.usableNodes()); p.ranks%nodes == 0 {
		perNode := []string{"--npernode", strconv.Itoa(p.ranks / nodes)}
		counts = append(counts, slices.Concat(counts[0], perNode))
	}
	return counts
}

// widths returns the ways to give a rank CPUs for its threads. Under other launchers' rules, a rank's CPUs do not
// follow from its thread count.
func (j *usersJob) widths(p proposal) [][]string {
	if j.fixed.width || p.threads == 0 {
		return [][]string{nil}
	}
	threads := strconv.Itoa(p.threads)
	// srun counts hardware threads, so a rank that is to have whole cores may have to ask for all their threads.
	perTask := [][]string{{"--cpus-per-task", threads}}
	if j.widestCore > 1 && !p.smt && !j.fixed.smt {
		perTask = slices.Insert(perTask, 0, []string{"--cpus-per-task", strconv.Itoa(p.threads * j.widestCore)})
	}
	switch j.usual.spec.Request.Apps[0].Policy.Layout.(type) {
	case placement.SlurmLayout:
		return perTask
	case placement.RoundRobin:
		return [][]string{nil, {"--cpus-per-proc", threads}}
	}
	if j.usual.spec.Slurm != nil { // narrower tasks are how a job gets more slots than it asked for
		return append([][]string{nil}, perTask...)
	}
	return [][]string{nil}
}
