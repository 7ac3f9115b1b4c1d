package wrapper

import (
	"fmt"
	"path/filepath"
	"slices"

	"gorun/internal/phrase"
	"gorun/internal/rank/program"
	"gorun/placement"
	"gorun/placement/cpuset"
)

func chainOf(p program.Program) chain {
	if len(p.Args) == 0 { // a plan needs no program
		p.Args = []string{""}
	}
	return parseChain(p.Wrap, p.Args)
}

// Advice names the wrappers that are asked to pin a program's threads in gorun's place.
func Advice(programs []program.Program) (advice []string) {
	for _, p := range program.ByRole(programs...) {
		if pinner := chainOf(p).pinner(); pinner != nil {
			advice = append(advice, filepath.Base(pinner.name)+
				" is asked to pin the threads, so gorun binds the ranks and exports no OpenMP places")
		}
	}
	return advice
}

// A perfctr is the likwid-perfctr of one program.
type perfctr struct {
	values      map[string][]string // by option
	ignoresMask bool
}

// Review warns where a plan would spoil likwid's measurements.
func Review(plan *placement.Plan, programs []program.Program) (warnings []string) {
	perfctrs := make([]*perfctr, len(programs))
	for app, p := range programs {
		for _, l := range chainOf(p).layers {
			if l.tool == tools[likwidPerfctr] {
				perfctrs[app] = &perfctr{l.values, likwidIgnoresMask(slices.Concat(p.Env, p.Wrap, p.Args))}
			}
		}
	}
	measured := make([][]placement.Rank, len(plan.Nodes))
	for _, rank := range plan.Ranks {
		if perfctrs[rank.App] != nil {
			measured[rank.Node] = append(measured[rank.Node], rank)
		}
	}
	// One example of each kind is enough, since nodes and ranks tend to be alike.
	type check func(placement.PlannedNode, []placement.Rank, []*perfctr) string
	for _, check := range []check{listTooLong, sharedHWThreads, sharedSocket} {
		for id, ranks := range measured {
			if warning := check(plan.Nodes[id], ranks, perfctrs); warning != "" {
				warnings = append(warnings, warning)
				break
			}
		}
	}
	return warnings
}

func listTooLong(_ placement.PlannedNode, ranks []placement.Rank, perfctrs []*perfctr) string {
	for _, rank := range ranks {
		for _, option := range []string{"-c", "-C"} {
			for _, list := range perfctrs[rank.App].values[option] {
				if count := likwidIndexes(list); count > rank.Mask.Len() && !perfctrs[rank.App].ignoresMask {
					return fmt.Sprintf("%s %s %s names %d hwthreads, "+
						"but it counts within the rank and rank %d has %d; in --wrap, %s names just those",
						likwidPerfctr, option, list, count, rank.ID, rank.Mask.Len(), likwidCPUsField)
				}
			}
		}
	}
	return ""
}

func sharedHWThreads(node placement.PlannedNode, ranks []placement.Rank, _ []*perfctr) string {
	var taken cpuset.CPUs
	for _, rank := range ranks {
		if rank.Mask.Overlaps(taken) {
			return fmt.Sprintf("rank %d shares the hwthreads %s of %s with another, "+
				"so their likwids will fight over the counters; bind each rank to CPUs of its own",
				rank.ID, rank.Mask.Intersect(taken), node.Name)
		}
		taken = taken.Union(rank.Mask)
	}
	return ""
}

func sharedSocket(node placement.PlannedNode, ranks []placement.Rank, perfctrs []*perfctr) string {
	if len(ranks) < 2 {
		return ""
	}
	for _, socket := range node.Topology.Objects(placement.Package, node.Topology.All()) {
		var sharers []string
		var group string
		for _, rank := range ranks {
			groups := slices.Concat(perfctrs[rank.App].values["-g"], perfctrs[rank.App].values["--group"])
			groups = slices.DeleteFunc(groups, staysInCore)
			if len(groups) > 0 && rank.Mask.Overlaps(socket) {
				sharers = append(sharers, fmt.Sprint(rank.ID))
				group = groups[0]
			}
		}
		if len(sharers) > 1 {
			return fmt.Sprintf("ranks %s share a socket of %s, and will fight over any of its "+
				"uncore counters that likwid's %.40s uses; measure with one rank per socket",
				phrase.List(sharers), node.Name, group)
		}
	}
	return ""
}
