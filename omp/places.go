package omp

import (
	"cmp"
	"slices"

	"gorun/internal/cpuindex"
	"gorun/internal/lists"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// arrange returns a bound rank's places, its OMP_PROC_BIND, and its thread count, which it chooses if threads is 0.
func (p *Preferences) arrange(machine *hardware, rank placement.Rank, threads int) (
	[]cpuset.CPUs, string, int,
) {
	places := p.defaultPlaces(machine, rank)
	threads = cmp.Or(threads, len(places))
	if p.placeLevel == "" && threads == 1 {
		// The one place is all that the rank owns, since libgomp pins the main thread to the first place, and every
		// thread pool or child process that the program starts later inherits that mask.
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
		// The runtimes disagree on which places get a second thread, so the list has an entry for each thread.
		places = distributeOverCores(places, cores, threads)
	case threads >= len(places) || len(places) <= len(cores) || p.procBind != "":
		// Nothing needs adjusting: every place gets a thread, no two places share a core, or the user set the policy.
	case lists.AllSame(cores, cpuset.CPUs.Len):
		procBind = "spread"
	default:
		// The cores differ in size, so "spread" would miss some of them. Only the places to be used are listed.
		places = distributeOverCores(places, cores, threads)
	}
	return places, cmp.Or(p.procBind, procBind), threads
}

// distributeOverCores returns a place for each thread, in hardware order. No core gets a second thread before every
// core has one, and no place gets another thread before every place has as many.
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
