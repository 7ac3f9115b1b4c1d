// Package omp works out the OpenMP variables that put each thread of a rank on a place of its own.
//
// [Assign] takes a plan from [placement.Map] and returns [Settings] for each rank, and [Settings.Apply] adds those to
// the rank's environment. To respect what the user has already set, such as OMP_NUM_THREADS, read the environment with
// [Parse] and give the resulting [Preferences] to Assign.
//
// OMP_PLACES is always written out as kernel ids. A runtime that is left to expand "cores" does so from the mask that
// it finds, which another rank may share or a profiler may have widened.
//
// The package is pure: it reads no environment but the one that it is given.
package omp

import (
	"cmp"
	"slices"
	"strconv"

	"gorun/internal/lists"
	"gorun/internal/sys/environ"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// Assign returns the settings of every rank of a plan, indexed by rank. The warnings tell the user where the job
// gets less than their variables ask for, and [Advice] tells the rest.
//
// preferences is indexed by program, and may be nil: a program past its end gets the defaults. The variables are left
// alone for a program whose entry is nil, and for a rank that is [placement.UnboundByRequest]. A rank that has
// [placement.Rank.Borrowable] CPUs gets two threads for each place, unless the user has set their number.
func Assign(plan *placement.Plan, preferences []*Preferences) (settings []Settings, warnings []string) {
	if plan == nil {
		return nil, nil
	}
	// A rank's settings depend on these alone, and so are worked out once for many ranks.
	type cacheKey struct {
		topology *placement.Topology
		asked    *Preferences
		owned    cpuset.CPUs
		unit     placement.Level
		threads  int
		binding  placement.Binding
		borrows  bool
	}
	known, defaults := lists.Memo[cacheKey, Settings]{}, &Preferences{}
	machines := lists.Memo[*placement.Topology, *hardware]{}
	settings = make([]Settings, len(plan.Ranks))
	for i, rank := range plan.Ranks {
		p, node := at(preferences, int(rank.App), defaults), at(plan.Nodes, int(rank.Node), placement.PlannedNode{})
		if p == nil || rank.Binding == placement.UnboundByRequest {
			continue
		}
		k := cacheKey{node.Topology, p, rank.Owned, rank.Unit, rank.Threads, rank.Binding, !rank.Borrowable.Empty()}
		settings[i] = known.Get(k, func() Settings {
			machine := machines.Get(k.topology, func() *hardware { return newHardware(k.topology) })
			keyed := placement.Rank{Owned: k.owned, Unit: k.unit, Threads: k.threads, Binding: k.binding}
			return p.assign(machine, keyed, k.borrows)
		})
	}
	warnings, _ = review(plan, preferences, settings)
	return settings, append(warnings, warnOfCuts(plan, preferences, settings)...)
}

// at returns items[i], or fallback if there is no such item.
func at[T any](items []T, i int, fallback T) T {
	if i < 0 || i >= len(items) {
		return fallback
	}
	return items[i]
}

func (p *Preferences) assign(machine *hardware, rank placement.Rank, borrows bool) Settings {
	if machine == nil || rank.Binding == placement.Bound && !rank.Owned.Overlaps(machine.all) {
		return Settings{}
	}
	s := Settings{Remove: slices.Clone(p.vendor), ProcBind: p.procBind}
	threads := cmp.Or(p.threads, rank.Threads)
	if threads == 0 && p.limit > 0 && rank.Binding == placement.Bound {
		threads = p.limited(machine, rank)
	}
	switch {
	case rank.Binding == placement.UnboundByShortage:
		// Every rank has the same mask, so any binding would put all their first threads on one CPU.
		s.Remove, threads = append(s.Remove, environ.Places), max(threads, 1)
		if p.procBind != "" {
			s.ProcBind = "false"
		}
	case p.unbound:
		s.Remove = append(s.Remove, environ.Places)
		threads = cmp.Or(threads, len(p.defaultPlaces(machine, rank)))
	default:
		s.Places, s.ProcBind, threads = p.arrange(machine, rank, threads)
	}
	s.NumThreads = cmp.Or(p.numThreads, strconv.Itoa(threads))
	if borrows && len(s.Places) > 0 && p.WhyFixed() == "" {
		return p.forBorrowing(s, threads)
	}
	return s
}

// defaultPlaces cuts what a rank owns into the objects that OMP_PLACES names, or else into the rank's units. If such
// objects do not cover what the rank owns, the whole is one place.
func (p *Preferences) defaultPlaces(machine *hardware, rank placement.Rank) []cpuset.CPUs {
	levels := []placement.Level{cmp.Or(p.placeLevel, rank.Unit)}
	if p.placeLevel == placement.L3Cache {
		levels = append(levels, placement.L2Cache, placement.L1Cache) // in case the node's last cache is not an L3
	}
	for _, level := range levels {
		if places := machine.objects(level, rank.Owned); cpuset.Join(places...) == rank.Owned {
			return places
		}
	}
	return []cpuset.CPUs{rank.Owned}
}
