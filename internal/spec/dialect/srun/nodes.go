package srun

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/internal/spec/dialect"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// This file counts the ranks and chooses the nodes of a line that has srun's name, as srun does for a job step.

// IsStep reports whether a program's ranks and nodes are chosen as those of a job step.
func IsStep(p *opt.ProgramDraft, d dialect.Decision) bool {
	return d.ByName(Name) && p.InSlurmJob() && !p.SharesHosts() && !p.FollowsHostOrder
}

// checkNamedHosts refuses a host outside the job, which gorun would otherwise log in to.
func (f *flags) checkNamedHosts() error {
	granted := f.Allocation.Hosts
	if name := cmp.Or(f.Missing(granted, f.Listed), f.Missing(granted, f.Hostfile)); name != "" {
		return fmt.Errorf("%s is not one of the Slurm job's nodes", name)
	}
	return nil
}

// ArrangeHosts replaces a step's flags for counts and hosts with the number of ranks and the nodes that they come to.
func (Dialect) ArrangeHosts(job *opt.JobDraft, d dialect.Decision) {
	if !d.ByName(Name) {
		return
	}
	for i, p := range job.Programs {
		app, dist := &job.Request.Apps[i], distributionOf(p)
		dist.shareAmongHosts(&app.Policy)
		if IsStep(p, d) {
			newStep(p, dist).settle(app)
		} else if p.FollowsHostOrder {
			app.Policy.PerNode = 0
			if p.InSlurmJob() && slices.ContainsFunc(p.Segment.Settings, isByHostfileVariable) {
				app.Ranks = cmp.Or(p.Ranks, p.SlurmJob().Tasks, len(p.Allocation.Hosts))
			}
		}
	}
}

// A step is what a line and the job's variables ask of the job's nodes.
type step struct {
	*opt.ProgramDraft
	dist distribution
	// offered holds the nodes that the step may use, in Slurm's order, with their counts of CPUs as slots.
	// The step must use the named ones.
	offered []hostlist.Entry
	named   *hostlist.Set
	// ranks is 0 until it is known.
	ranks, perNode, cpusPerRank int
}

func newStep(p *opt.ProgramDraft, dist distribution) *step {
	job := p.SlurmJob()
	s := &step{
		ProgramDraft: p, dist: dist, offered: p.Granted(p.Segment.Component).ByCPUs(1),
		ranks: p.Ranks, perNode: cmp.Or(p.PerNode, job.TasksPerNode), cpusPerRank: max(p.CPUsPerTask, 1),
	}
	if p.Used["hostfile"] {
		s.named = hostlist.Sum(p.Hostfile, 0)
	} else {
		left := hostlist.Sum(p.Hostfile, 0) // by --exclude and --relative
		s.named = hostlist.Sum(p.Listed, 0)
		s.offered = lists.Filter(s.offered, func(node hostlist.Entry) bool { return left.Has(node.Name) })
	}
	// -N and a count per node replace the job's number of tasks, unless both only repeat what the job has.
	if p.MostNodes == 0 || s.perNode == 0 || p.PerNode == 0 && p.MostNodes*s.perNode >= job.Tasks {
		s.ranks = cmp.Or(s.ranks, job.Tasks)
	}
	return s
}

func (s *step) settle(app *placement.App) {
	if s.ranks > 0 && s.ranks < s.LeastNodes { // srun cuts -N down to the ranks before it checks it
		s.Warn("%s cannot use all of the %d nodes asked for", phrase.Count(s.ranks, "rank"), s.LeastNodes)
		s.LeastNodes = s.ranks
	}
	count := s.countNodes()
	s.ranks = cmp.Or(s.ranks, min(s.perNode*count, placement.MaxRanks))
	chosen, others := s.pick(count)
	if s.ranks == 0 && s.countsByCPUs() {
		s.ranks = hostlist.TotalSlots(s.withSlots(chosen, 0))
	}
	s.ranks = cmp.Or(s.ranks, count)
	if s.packsNodes() && lists.AllSame(s.offered, func(node hostlist.Entry) int { return node.Slots }) {
		each := max(s.offered[0].Slots, 1)
		count = min(count, max((s.ranks*s.cpusPerRank+each-1)/each, len(s.named.Hosts)))
		chosen, others = s.pick(count)
	}

	s.warnOfShortfalls(chosen, app.Policy.Layout)
	fit := func(perNode int) bool { return hostlist.TotalSlots(s.withSlots(chosen, perNode)) >= s.ranks }
	if !fit(0) && !countsOwnCPUs(s.ProgramDraft) {
		s.cpusPerRank = 1
		if layout, ok := app.Policy.Layout.(placement.SlurmLayout); ok {
			layout.HWThreads = 0
			app.Policy.Layout = layout
		}
	}
	if !fit(s.perNode) || s.dist.plane > 0 || s.packsNodes() {
		s.perNode = 0
	}

	// The other nodes are where the step may go if other jobs hold the chosen ones.
	if len(s.named.Hosts) > 0 {
		others = nil
	}
	s.Listed, s.Hostfile = nil, s.withSlots(slices.Concat(chosen, others), s.perNode)
	s.Ranks, s.PerNode, s.MostNodes = s.ranks, 0, count
	app.Ranks, app.Policy.PerNode, app.Policy.EveryNode = s.ranks, 0, true
}

func (s *step) warnOfShortfalls(chosen []hostlist.Entry, layout placement.Layout) {
	if s.PerNode > 0 && s.ranks > s.PerNode*len(chosen) {
		s.Warn("as under srun, --ntasks-per-node %d gives way to the count of %s on %s",
			s.PerNode, phrase.Count(s.ranks, "rank"), phrase.Count(len(chosen), "node"))
	}
	// srun's layout refuses a rank that is wider than its node, but the balanced one gives it what there is.
	isSmall := func(node hostlist.Entry) bool { return node.Slots > 0 && node.Slots < s.cpusPerRank }
	if _, balanced := layout.(placement.Balanced); balanced && slices.ContainsFunc(chosen, isSmall) {
		s.Warn("some of the job's nodes have fewer than the %d CPUs asked for each rank", s.cpusPerRank)
	}
}

// countNodes returns all the job's nodes unless -N or the number of ranks says fewer, even if -w names fewer.
func (s *step) countNodes() int {
	ofJob, _ := opt.ParseNumber(s.GetenvIn(s.Segment.Component)("SLURM_JOB_NUM_NODES"), 1, placement.MaxNodes)
	count := cmp.Or(s.MostNodes, max(cmp.Or(ofJob, len(s.offered)), len(s.named.Hosts)))
	return min(count, len(s.offered), cmp.Or(s.ranks, count))
}

func (s *step) packsNodes() bool { return s.dist.pack && s.MostNodes == 0 }

// pick takes the named nodes, then the first that have their share of the CPUs still needed, then the largest.
func (s *step) pick(count int) (chosen, others []hostlist.Entry) {
	isNamed := func(node hostlist.Entry) bool { return s.named.Has(node.Name) }
	named, rest := lists.Filter(s.offered, isNamed), slices.DeleteFunc(slices.Clone(s.offered), isNamed)
	if missing := count - len(named); missing > 0 && !s.Used["overcommit"] {
		share := (s.ranks*s.cpusPerRank - hostlist.TotalSlots(named) + missing - 1) / missing
		slices.SortStableFunc(rest, func(a, b hostlist.Entry) int { return min(b.Slots, share) - min(a.Slots, share) })
	}
	picked := hostlist.Sum(slices.Concat(named, rest)[:count], 0)
	isPicked := func(node hostlist.Entry) bool { return picked.Has(node.Name) }
	return lists.Filter(s.offered, isPicked), slices.DeleteFunc(slices.Clone(s.offered), isPicked)
}

// withSlots returns the nodes with a slot for each rank that their CPUs hold, and at most perNode if that is set.
func (s *step) withSlots(nodes []hostlist.Entry, perNode int) []hostlist.Entry {
	return lists.Map(nodes, func(node hostlist.Entry) hostlist.Entry {
		if !s.Used["overcommit"] || s.ranks == 0 {
			node.Slots = max(node.Slots/s.cpusPerRank, min(node.Slots, 1))
		}
		node.Slots = min(node.Slots, cmp.Or(perNode, node.Slots))
		return node
	})
}

// countsOwnCPUs reports whether the CPUs per task were asked for this step, and not only for the job.
func countsOwnCPUs(p *opt.ProgramDraft) bool {
	own := func(setting opt.Setting) bool {
		return setting.Name == "cpus-per-task" && setting.Source.Kind != opt.Allocation
	}
	return slices.ContainsFunc(p.Segment.Settings, own) || p.Getenv("SRUN_CPUS_PER_TASK") != ""
}

// countsByCPUs reports whether a step with no count gets as many ranks as its CPUs hold. The releases of Slurm in which
// srun inherits the job's CPUs per task are those that record them in SLURM_TRES_PER_TASK.
func (s *step) countsByCPUs() bool {
	tres := s.GetenvIn(s.Segment.Component)("SLURM_TRES_PER_TASK")
	return countsOwnCPUs(s.ProgramDraft) || strings.Contains(tres, "cpu")
}
