// Package layouts lists the layouts of a job that are worth trying on its nodes.
//
// It proposes counts of ranks and threads from the CPUs that the user's own plan may use: a rank per core, L3 cache,
// NUMA node, package and node, and the even divisions between; the same with SMT, and on performance cores alone;
// half-filled nodes; and one, two or four ranks per GPU. What the user has fixed, by a flag, a job file or
// OMP_NUM_THREADS, is left out of every proposal.
//
// Each proposal is then written as flags, added to the user's line and planned as a run would be. It is kept only if
// the plan has those counts, gives each thread a CPU, uses every node that the default does, and has no rank that
// straddles a core, L3 cache, NUMA node or package. Of proposals that put every thread in the same place, the
// simplest stands for all. The default is always kept, since the others are measured against it.
//
// All of that ignores --lend. Each layout in which ranks could lend then gets a variant that does, which replaces the
// layout if the user has given the flag.
package layouts

import (
	"cmp"
	"errors"
	"slices"

	"gorun/internal/spec"
	"gorun/placement"
)

// A Candidate is one layout.
type Candidate struct {
	// Flags give the layout when they follow the user's own. The default has none.
	Flags []string
	// Ranks counts the ranks of the whole job. Threads is each rank's thread count, or the lowest if they differ.
	Ranks, Threads int
	// Description is a few words, such as "a rank per NUMA node, with SMT".
	Description string
	// Complexity is lower for a simpler layout, and 0 only for the default.
	Complexity int
	// Default marks what gorun does with the user's flags alone.
	Default bool
	// Lends says that ranks lend their cores. Threads then counts the doubled team.
	Lends bool
	// Lending is the same layout with --lend, or nil if no rank could borrow or the user has given that flag.
	Lending *Candidate
}

// List returns the candidates for a command line, simplest first, so the default leads. The nodes are those of the
// line's own plan: the Node of each of its Plan.Nodes. Ranks per GPU are proposed if their topologies have GPUs.
func List(line spec.CommandLine, environ []string, nodes []placement.Node) ([]Candidate, error) {
	j := usersJob{line: line, environ: environ, nodes: nodes}
	usual, err := j.plan(nil)
	if err != nil {
		return nil, err
	}
	if len(usual.spec.Programs) > 1 {
		return nil, errors.New("only a job of one program can be tuned")
	}
	if j.fixed, err = findFixed(line, usual); err != nil {
		return nil, err
	}
	j.usual = usual
	j.widestCore = slices.Max(j.pools(variant{smt: true})[placement.Core])

	candidates := []Candidate{j.candidate(usual, []string{})}
	candidates[0].Default = true
	seen := map[fingerprint]bool{usual.fingerprint(): true}
	proposals := j.propose()
	slices.SortStableFunc(proposals, func(a, b proposal) int {
		return cmp.Or(cmp.Compare(a.extras(), b.extras()), cmp.Compare(a.threads, b.threads))
	})
	for _, p := range proposals {
		flags, found := j.realize(p)
		if found == nil {
			continue
		}
		if key := found.fingerprint(); !seen[key] {
			seen[key] = true
			candidate := j.candidate(found, flags)
			candidate.Complexity = len(candidates)
			candidates = append(candidates, candidate)
		}
	}
	return candidates, nil
}

// With returns a copy of a line of one program, with a candidate's flags after its own.
func With(line spec.CommandLine, flags []string) (spec.CommandLine, error) {
	added, err := spec.Scan(line.Mode, append(slices.Clone(flags), "--", "program"))
	if err != nil {
		return line, err
	}
	line.Segments = slices.Clone(line.Segments)
	first := &line.Segments[0]
	first.Settings = slices.Concat(first.Settings, added.Segments[0].Settings)
	return line, nil
}
