package omp

import (
	"cmp"
	"slices"

	"gorun/internal/cpuindex"
	"gorun/internal/lists"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// arrange chooses a bound rank's places, OMP_PROC_BIND and, if threads is 0, its thread count.
func (p *Preferences) arrange(machine *hardware, rank placement.Rank, threads int) (
	[]cpuset.CPUs, string, int,
) {
	places := p.defaultPlaces(machine, rank)
	threads = cmp.Or(threads, len(places))
	if p.placeLevel == "" && threads == 1 {
		// libgomp pins the main thread to the first place, and every pool or
		// child that the program starts later inherits that.
		return []cpuset.CPUs{rank.Owned}, cmp.Or(p.procBind, "close"), threads
	}
	if p.placeLevel == "" && threads > len(places) {
		places = machine.objects(placement.HWThread, rank.Owned)
	}
	cores := machine.objects(placement.Core, rank.Owned)
	procBind := "close"
	if p.nested {
		procBind = "spread" // each outer thread gets a part of the places for its own team
	}
	switch {
	case threads > rank.Owned.Len():
		// The runtimes disagree on which places get a second thread, so it is written out.
		places = distributeOverCores(places, cores, threads)
	case threads >= len(places) || len(places) <= len(cores) || p.procBind != "":
		// Every place gets a thread, no two places share a core, or the user has chosen.
	case lists.AllSame(cores, cpuset.CPUs.Len):
		procBind = "spread"
	default:
		// No stride through unequal cores visits each, so only the places to use are listed.
		places = distributeOverCores(places, cores, threads)
	}
	return places, cmp.Or(p.procBind, procBind), threads
}

// distributeOverCores returns a place for each thread, in hardware order. No core
// gets a second thread, and no place another, before all have had their turn.
func distributeOverCores(places, cores []cpuset.CPUs, threads int) (assigned []cpuset.CPUs) {
	inLastRound := map[cpuset.CPUs]bool{}
	for _, place := range lists.Interleave(cpuindex.New(cores).Group(places))[:threads%len(places)] {
		inLastRound[place] = true
	}
	for _, place := range places {
		assigned = append(assigned, slices.Repeat([]cpuset.CPUs{place}, threads/len(places))...)
		if inLastRound[place] {
			assigned = append(assigned, place)
		}
	}
	return assigned
}
