package planner

import (
	"path/filepath"
	"slices"
	"strings"

	"gorun/internal/rank/program"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// ownPinning advises against GROMACS's "-pin on", which counts CPUs from the start of the node whatever the masks are.
func ownPinning(plan *placement.Plan, programs []program.Program) []string {
	if !slices.ContainsFunc(program.ByRole(programs...), forcesPinning) {
		return nil
	}
	used := make([]cpuset.CPUs, len(plan.Nodes))
	for _, rank := range plan.Ranks {
		used[rank.Node] = used[rank.Node].Union(rank.Mask)
	}
	for id, node := range plan.Nodes {
		if !used[id].Empty() && used[id] != node.Topology.All() {
			return []string{"with -pin on, GROMACS pins its threads without regard to their ranks' CPUs, " +
				"and the job has only part of a node; leave that flag out, since gorun pins them"}
		}
	}
	return nil
}

func forcesPinning(p program.Program) bool {
	isMdrun := func(word string) bool { return strings.HasPrefix(filepath.Base(word), "mdrun") }
	pin := slices.IndexFunc(p.Args, func(word string) bool { return word == "-pin" || word == "--pin" })
	return slices.ContainsFunc(p.Args, isMdrun) && pin >= 0 && pin+1 < len(p.Args) && p.Args[pin+1] == "on"
}
