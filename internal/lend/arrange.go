package lend

import (
	"cmp"
	"fmt"
	"slices"

	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/omp"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// A Program is what lending needs to know of one of a job's programs.
type Program struct {
	// OpenMP is nil if its variables are left alone.
	OpenMP *omp.Preferences
	Env    []string
	// Obstacle, if set, says why its ranks cannot take part.
	Obstacle string
}

// Arrange sets Borrowable and Seat for the ranks that can lend. programs is indexed by app. The warnings name the
// ranks that gain nothing, and why.
func Arrange(plan *placement.Plan, programs []Program) (warnings []string) {
	// These are the settings without lending, since nothing is borrowable yet.
	settings, _ := omp.Assign(plan, lists.Map(programs, func(p Program) *omp.Preferences { return p.OpenMP }))
	ranksOn := make([]int, len(plan.Nodes))
	for _, rank := range plan.Ranks {
		ranksOn[rank.Node]++
	}
	causes := make([]string, len(plan.Ranks))
	for i, rank := range plan.Ranks {
		causes[i] = obstacle(rank, plan.Nodes[rank.Node], ranksOn[rank.Node], programs[rank.App])
	}
	grouped, lending := make([]bool, len(plan.Ranks)), make([]bool, len(programs))
	shortages := lists.Memo[int, string]{}
	for _, group := range groupsOf(plan, func(id placement.RankID) bool { return causes[id] == "" }) {
		for _, id := range group {
			grouped[id] = true
			threads := programs[plan.Ranks[id].App].OpenMP.Threads()
			if threads > 0 && threads <= len(lists.Unique(settings[id].Places)) {
				causes[id] = shortages.Get(threads, func() string { return tooFewThreads(threads) })
			}
		}
		// A rank that cannot borrow can still lend, if another can borrow.
		if slices.ContainsFunc(group, func(id placement.RankID) bool { return causes[id] == "" }) {
			seat(plan, group)
			for _, id := range group {
				lending[plan.Ranks[id].App] = true
			}
		}
	}
	for i := range causes {
		if !grouped[i] {
			causes[i] = cmp.Or(causes[i], noNeighbour)
		}
	}
	warnings = explain(causes)
	for app, p := range programs {
		if spinning := askedSpinning(p.Env); lending[app] && spinning != nil {
			warnings = append(warnings, "--lend overrides "+phrase.List(spinning)+
				", since what spins while it waits leaves no core to lend")
		}
	}
	return lists.Unique(warnings)
}

func seat(plan *placement.Plan, group []placement.RankID) {
	all := cpuset.Join(lists.Map(group, func(id placement.RankID) cpuset.CPUs { return plan.Ranks[id].Owned })...)
	for i, id := range group {
		rank := &plan.Ranks[id]
		rank.Borrowable, rank.Seat = all.Minus(rank.Owned), i
	}
}

const noNeighbour = "a rank needs a neighbour in its NUMA node, and both need CPUs of their own that lie wholly " +
	"there; try more ranks with fewer cores each"

// obstacle says why a rank can be in no group, or returns "".
func obstacle(rank placement.Rank, node placement.PlannedNode, ranksOnNode int, p Program) string {
	switch {
	case ranksOnNode == 1:
		return "a rank that is alone on its node has nobody to borrow from"
	case node.Oversubscribed:
		return "ranks on an oversubscribed node already share their CPUs"
	case rank.Binding != placement.Bound:
		return "unbound ranks own no cores to lend"
	}
	return cmp.Or(p.Obstacle, p.OpenMP.WhyFixed())
}

func tooFewThreads(threads int) string {
	return fmt.Sprintf("OMP_NUM_THREADS=%d leaves a rank no thread to borrow with; unset it, and give each rank its "+
		"cores with --cpus-per-rank %[1]d (srun: -c %[1]d, hydra: -bind-to core:%[1]d)", threads)
}

// explain returns a warning for each of the causes, which are by rank.
func explain(causes []string) (warnings []string) {
	ranksWith := map[string][]int{}
	for id, cause := range causes {
		if cause != "" {
			ranksWith[cause] = append(ranksWith[cause], id)
		}
	}
	for _, cause := range lists.Unique(causes) {
		const mostRanges = 4
		switch ranks := ranksWith[cause]; len(ranks) {
		case 0:
		case len(causes):
			warnings = append(warnings, "--lend has no effect: "+cause)
		default:
			warnings = append(warnings, fmt.Sprintf("--lend does nothing for %s %s: %s",
				phrase.Plural(len(ranks), "rank"), phrase.FirstRanges(ranks, mostRanges), cause))
		}
	}
	return warnings
}
