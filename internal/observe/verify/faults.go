package verify

import (
	"cmp"
	"slices"

	"gorun/internal/lists"
	"gorun/internal/sys/environ"
	"gorun/omp"
	"gorun/placement/cpuset"
)

// hiddenHelpers is how many threads LLVM's runtime starts on the whole mask for deferred tasks.
const hiddenHelpers = 8

// A view is a process in one sample, with its threads' histories and what is expected of them.
type view struct {
	Process
	threads []history
	// places are the process's OpenMP places, without repeats, and team is the number of OpenMP threads that was asked
	// for.
	places []cpuset.CPUs
	team   int
}

// A fault is what one sample shows to be wrong.
type fault struct {
	kind    Kind
	process Process
	tids    []int
	// cpus is where the threads are, and vacant the places that have none.
	cpus, vacant cpuset.CPUs
	// onFirstPlace says that the threads are on the first place, where threads land that inherit the main thread's
	// mask. early says that, besides, no thread had been on the vacant places yet.
	onFirstPlace, early bool
	// besideRuntime says that some process of the rank has an active OpenMP runtime.
	besideRuntime bool
	// idle says that the threads have hardly worked outside the mask. brief says that, besides, they left the mask only
	// lately, and to sleep, and that their process has other threads within it.
	idle, brief bool
}

func (f fault) worseThan(other fault) bool {
	if f.idle != other.idle {
		return other.idle
	}
	if f.brief != other.brief {
		return other.brief
	}
	return len(f.tids) > len(other.tids) || other.early && !f.onFirstPlace
}

func (f *fault) add(thread history) {
	f.tids, f.cpus = append(f.tids, thread.TID), f.cpus.Union(thread.Mask)
}

func (c *Checker) newView(process Process) view {
	places := c.want.Places
	if len(places) == 0 || process.Environ.hasFollowedPlaces() {
		places = process.Environ.places(c.want.Topology, c.want.Mask)
	}
	asked := 0
	if preferences, err := omp.Parse(process.Environ); err == nil {
		asked = preferences.Threads()
	}
	return view{Process: process, team: cmp.Or(asked, len(places)), places: lists.Unique(places)}
}

// faults returns the worst fault of each process, or else any overloaded mask in the rank.
func (c *Checker) faults(views []view) (faults []fault) {
	for _, v := range views {
		if f, found := v.outside(c.want); found {
			faults = append(faults, f)
		} else if f, found := v.offPlaces(c.want); found {
			faults = append(faults, f)
		}
	}
	if len(faults) == 0 {
		return c.overload(views)
	}
	return faults
}

func (v view) outside(want Expectation) (fault, bool) {
	f := fault{kind: OutsideMask, process: v.Process, idle: true}
	f.brief = slices.ContainsFunc(v.threads, func(thread history) bool { return thread.Mask.Within(want.Mask) })
	for _, thread := range v.threads {
		if thread.stable && !want.allows(thread.Mask) {
			f.add(thread)
			f.idle = f.idle && (thread.onlySlept() || thread.workedLittle())
			f.brief = f.brief && thread.onlySlept() && thread.lasted < longestExcursion
		}
	}
	return f, len(f.tids) > 0
}

// offPlaces judges an OpenMP team. Nothing tells a team's threads from other threads, so the team is at fault only if
// it leaves places vacant that it should fill. Once those are filled, extra threads may be anywhere.
func (v view) offPlaces(want Expectation) (fault, bool) {
	if !v.shouldPin() || len(v.places) < 2 {
		return fault{}, false
	}
	vacant := v.vacantPlaces()
	if len(v.places)-len(vacant) >= min(v.team, len(v.places)) {
		return fault{}, false
	}
	floating := fault{kind: Floating, process: v.Process, vacant: cpuset.Join(vacant...)}
	onPlace, busy := make([]fault, len(v.places)), v.busy()
	// Beside a pinned team, gorun's library leaves the other threads on the rank's whole mask.
	othersFloat := v.OpenMP.Preloaded && len(vacant) < len(v.places)
	for _, thread := range busy {
		if thread.place >= 0 {
			onPlace[thread.place].add(thread)
		} else if !thread.Mask.Within(want.Spare) && (!othersFloat || !cpuset.Join(v.places...).Within(thread.Mask)) {
			floating.add(thread)
		}
	}
	// One busy thread is a serial phase, which LLVM's runtime leaves unbound at first.
	if len(floating.tids) > 0 && len(busy) > 1 && !v.hasHiddenHelpers() {
		return floating, true
	}
	shared := slices.MaxFunc(onPlace, func(a, b fault) int { return len(a.tids) - len(b.tids) })
	shared.kind, shared.process, shared.vacant = SharedPlace, v.Process, floating.vacant
	shared.onFirstPlace = shared.cpus.Within(v.places[0])
	// A program that merely loads a runtime gets its main thread pinned, and its pools with it.
	return shared, len(shared.tids) > 1 && (v.OpenMP.Own || !shared.onFirstPlace)
}

// shouldPin reports whether the process has an OpenMP team that was meant to be pinned.
func (v view) shouldPin() bool {
	switch {
	case v.Environ.first(environ.ProcBind) == "false" || v.Environ.Get("LIKWID_PIN") != "":
		return false
	case v.OpenMP.Preloaded:
		return v.OpenMP.HasTeam
	}
	// Where gorun's library cannot follow a program, it removes OMP_PLACES, and then no pinning is expected.
	return v.OpenMP.Active && (v.Environ.Get(environ.Places) != "" || v.Environ == nil)
}

// vacantPlaces returns the places that no thread at all is bound within.
func (v view) vacantPlaces() []cpuset.CPUs {
	places := slices.Clone(v.places)
	for _, thread := range v.threads {
		if thread.place >= 0 {
			places[thread.place] = cpuset.CPUs{}
		}
	}
	return slices.DeleteFunc(places, cpuset.CPUs.Empty)
}

// hasHiddenHelpers reports whether the unbound threads are the helpers of LLVM's runtime. It recognises those by their
// number, by a bound main thread, and by their not all being at work, as a team would be.
func (v view) hasHiddenHelpers() bool {
	unbound := lists.Filter(v.threads, func(h history) bool { return h.place < 0 })
	return v.OpenMP.LLVM && len(unbound) >= hiddenHelpers &&
		!slices.ContainsFunc(unbound, func(h history) bool { return h.TID == v.PID }) &&
		slices.ContainsFunc(unbound, func(h history) bool { return !h.busy })
}

// overload returns the largest group of busy threads, of any process, that their mask has no room for.
func (c *Checker) overload(views []view) (found []fault) {
	largest, busy := 0, slices.Concat(lists.Map(views, view.busy)...)
	for _, group := range lists.GroupBy(busy, func(h history) cpuset.CPUs { return h.Mask }) {
		first := group[0]
		if first.Mask != c.want.Mask { // threads on narrower masks within it take its room too
			group = lists.Filter(busy, func(h history) bool { return h.Mask.Within(first.Mask) })
		}
		if v := views[first.view]; len(group) > max(c.capacity(v, first), largest) {
			found, largest = []fault{newFault(Crowded, views, first, group)}, len(group)
		}
	}
	return found
}

func newFault(kind Kind, views []view, first history, threads []history) fault {
	f := fault{kind: kind, process: views[first.view].Process, onFirstPlace: first.place == 0}
	f.besideRuntime = slices.ContainsFunc(views, func(v view) bool { return v.OpenMP.Active })
	for _, thread := range threads {
		f.add(thread)
	}
	return f
}

// confinement finds busy threads whose masks, taken together, leave out a core that the rank owns.
// An OpenMP team that is small, or in a serial phase, is not confined: it is on its places.
func (c *Checker) confinement(views []view) (fault, bool) {
	busy := slices.Concat(lists.Map(views, view.busy)...)
	suspect := slices.IndexFunc(busy, func(h history) bool {
		v := views[h.view]
		displacedMain := h.TID == v.PID && h.place > 0 // a runtime would have put it on the first place
		return h.place < 0 || displacedMain || v.Environ.hasFollowedPlaces() ||
			!v.OpenMP.Active || !v.OpenMP.Own && !v.OpenMP.Preloaded
	})
	if suspect < 0 {
		return fault{}, false
	}
	f := newFault(Confined, views, busy[suspect], busy)
	return f, c.cores(f.cpus.Intersect(c.want.Owned)) < c.cores(c.want.Owned)
}

func (v view) busy() []history {
	return lists.Filter(v.threads, func(h history) bool { return h.busy })
}

// capacity is how many busy threads a thread's mask is meant for.
// An overload that the user asked for is no fault.
func (c *Checker) capacity(v view, thread history) int {
	switch mask := thread.Mask; {
	case mask == c.want.Mask:
		return max(mask.Len(), v.team)
	case thread.place >= 0:
		return max(c.cores(mask), (v.team+len(v.places)-1)/len(v.places))
	default:
		return mask.Len()
	}
}
