package omp

import (
	"cmp"
	"fmt"
	"strconv"

	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/internal/sys/environ"
	"gorun/placement"
)

// Advice returns what is worth knowing of the settings that [Assign] gave a plan, although the job has all that it
// asked for.
func Advice(plan *placement.Plan, preferences []*Preferences, settings []Settings) []string {
	if plan == nil || len(settings) != len(plan.Ranks) {
		return nil
	}
	_, advice := review(plan, preferences, settings)
	return advice
}

// An outcome is all that the remarks on a rank depend on.
type outcome struct {
	asked *Preferences
	// placed is false if the rank has no settings, and unbound is true if it is unbound for want of CPUs.
	placed, unbound        bool
	threads, owned, places int
	// wantsRoom says that the rank's node has a hardware thread for every thread, and crowding is not accepted.
	wantsRoom bool
	// borrows says that the rank is meant to have more threads than places.
	borrows bool
}

func review(plan *placement.Plan, preferences []*Preferences, settings []Settings) (warnings, advice []string) {
	spare, defaults := make(map[placement.NodeID]int, len(plan.Nodes)), &Preferences{}
	for id, node := range plan.Nodes {
		spare[placement.NodeID(id)] = node.Usable.Len()
	}
	for _, rank := range plan.Ranks {
		spare[rank.Node] -= cmp.Or(at(preferences, int(rank.App), nil).Threads(), rank.Threads, 1)
	}
	seen, previous := map[outcome]bool{}, outcome{}
	for i, rank := range plan.Ranks {
		p := at(preferences, int(rank.App), defaults)
		o := outcome{
			asked: p, placed: settings[i].NumThreads != "", unbound: rank.Binding == placement.UnboundByShortage,
			threads: cmp.Or(p.Threads(), rank.Threads), owned: rank.Owned.Len(), places: len(settings[i].Places),
			wantsRoom: spare[rank.Node] >= 0 && p != nil && !p.crowdingAccepted,
			borrows:   !rank.Borrowable.Empty(),
		}
		if p == nil || rank.Binding == placement.UnboundByRequest || o == previous {
			continue
		}
		previous = o
		if !seen[o] {
			seen[o] = true
			warnings, advice = append(warnings, o.warnings()...), append(advice, o.advice()...)
		}
	}
	return lists.Unique(warnings), lists.Unique(advice)
}

func (o outcome) warnings() (warnings []string) {
	if !o.placed {
		return []string{"left OpenMP's variables alone for ranks that have no node or own none of its CPUs"}
	}
	if o.missesVendors() {
		warnings = append(warnings, o.removal())
	}
	if !o.unbound && o.asked.places != "" && o.asked.placeLevel == "" {
		warnings = append(warnings, fmt.Sprintf("replaced OMP_PLACES=%.60s, since each rank needs a list of its own; "+
			"--no-omp keeps it", o.asked.places))
	}
	if o.isCrowded() && o.wantsRoom {
		warnings = append(warnings, o.crowding())
	}
	return warnings
}

func (o outcome) advice() (advice []string) {
	if !o.placed {
		return nil
	}
	if len(o.asked.vendor) > 0 && !o.missesVendors() {
		advice = append(advice, o.removal())
	}
	if o.unbound && (o.asked.places != "" || o.asked.procBind != "" && !o.asked.unbound) {
		advice = append(advice,
			"turned OMP_PLACES and OMP_PROC_BIND off for unbound ranks, whose threads would share the first CPUs")
	}
	if o.isCrowded() && !o.wantsRoom {
		advice = append(advice, o.crowding())
	}
	if policy := at(words(o.asked.procBind), 0, ""); o.places > 1 && (policy == "primary" || policy == "master") {
		advice = append(advice, fmt.Sprintf("%s=%s puts all of a rank's threads on its first place",
			environ.ProcBind, o.asked.procBind))
	}
	return advice
}

// missesVendors reports whether the vendors' variables would have placed the threads otherwise. A lone thread on a
// rank's one place has all of the rank's CPUs, and so misses nothing.
func (o outcome) missesVendors() bool {
	return o.asked.vendorChoosesCPUs && (o.threads != 1 || o.places > 1)
}

func (o outcome) removal() string {
	return "removed " + phrase.List(o.asked.vendor) +
		", which would override where threads go; --no-omp keeps OpenMP's variables as they are"
}

func (o outcome) isCrowded() bool { return !o.unbound && !o.borrows && o.threads > o.owned }

func (o outcome) crowding() string {
	return "ranks that own " + phrase.Count(o.owned, "hwthread") + " run " + strconv.Itoa(o.threads) +
		" threads each, which must take turns"
}
