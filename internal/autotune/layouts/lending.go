package layouts

import (
	"cmp"
	"slices"
	"strings"

	"gorun/internal/sys/environ"
	"gorun/placement"
)

// lending returns a candidate's variant with --lend, or nil unless ranks with the same CPUs could then borrow.
func (j *usersJob) lending(base *planned, c Candidate) *Candidate {
	flags := slices.Clone(c.Flags)
	// A count would keep the team from being doubled.
	isCount := func(word string) bool { return strings.HasPrefix(word, environ.NumThreads+"=") }
	if i := slices.IndexFunc(flags, isCount); i > 0 {
		flags = slices.Delete(flags, i-1, i+1)
	}
	if !j.fixed.lend {
		flags = append(flags, "--lend")
	}
	found, err := j.planAs(flags, true)
	if err != nil {
		return nil
	}
	borrows := false
	same := slices.EqualFunc(base.Plan.Ranks, found.Plan.Ranks, func(plain, rank placement.Rank) bool {
		team := base.threadsOf(plain)
		if !rank.Borrowable.Empty() {
			borrows, team = true, cmp.Or(j.usual.threadsGiven(), 2*team)
		}
		return rank.Node == plain.Node && rank.Owned == plain.Owned && found.threadsOf(rank) == team
	})
	if !same || !borrows {
		return nil
	}
	return &Candidate{
		Flags: flags, Ranks: c.Ranks, Threads: found.threads(), Description: c.Description + ", lending", Lends: true,
	}
}
