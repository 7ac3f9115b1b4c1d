package verify

import (
	"fmt"
	"slices"

	"gorun/internal/hostlist"
	"gorun/internal/phrase"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// A Kind is a way in which threads can be badly placed.
type Kind string

// The kinds, as the JSON names them.
const (
	OutsideMask  Kind = "outside-mask"
	Floating     Kind = "floating"
	SharedPlace  Kind = "shared-place"
	Crowded      Kind = "crowded"
	Confined     Kind = "confined"
	UnusedCores  Kind = "unused-cores"
	StackedRanks Kind = "stacked-ranks"
)

// Severity says whether a finding fails a job.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

func (k Kind) severity() Severity {
	if k == OutsideMask || k == Floating || k == SharedPlace {
		return Error
	}
	return Warning
}

// A Finding is one thing that is wrong with a rank.
type Finding struct {
	Kind     Kind             `json:"kind"`
	Severity Severity         `json:"severity"`
	Rank     placement.RankID `json:"rank"`
	Host     string           `json:"host"`
	Program  string           `json:"program"`
	TIDs     []int            `json:"tids,omitempty"`
	CPUs     cpuset.CPUs      `json:"cpus"`
	Message  string           `json:"message"`
	Cause    string           `json:"cause"`
	Remedy   string           `json:"remedy"`
}

// String gives the finding in three lines.
func (f Finding) String() string {
	return fmt.Sprintf("%s: rank %d on %s, %q: %s\n  likely cause: %s\n  remedy: %s",
		f.Severity, f.Rank, hostlist.RealName(f.Host), f.Program, f.Message, f.Cause, f.Remedy)
}

func (f fault) finding(want Expectation) Finding {
	found := Finding{
		Kind: f.kind, Severity: f.kind.severity(), Rank: want.Rank, Host: want.Host,
		Program: want.Program, TIDs: f.tids, CPUs: f.cpus,
	}
	if f.process.Name != "" {
		found.Program = f.process.Program()
	}
	busy := phrase.Count(len(f.tids), "busy thread")
	switch f.kind {
	case OutsideMask:
		found.Message = fmt.Sprintf("%s could run on CPUs %s, outside the rank's mask %s",
			phrase.Count(len(f.tids), "thread"), f.cpus, want.Mask)
		found.Cause = "a wrapper such as taskset, or the program itself, set another mask"
		found.Remedy = "give the wrapper with --wrap and without --no-guard, or put `gorun exec` after it; " +
			"turn the program's own pinning off"
	case Floating:
		found.Message = fmt.Sprintf("%s floated over CPUs %s instead of keeping to one OpenMP place", busy, f.cpus)
		found.Cause, found.Remedy = f.whyOffPlaces(want)
	case SharedPlace:
		found.Message = fmt.Sprintf("%s shared CPUs %s while no thread was on CPUs %s", busy, f.cpus, f.vacant)
		found.Cause, found.Remedy = f.whyOffPlaces(want)
	case Crowded:
		found.Message = fmt.Sprintf("%s crowded on CPUs %s", busy, f.cpus)
		found.Cause, found.Remedy = f.whyCrowded(want)
	case Confined:
		found.Message = fmt.Sprintf("its busy threads were confined to CPUs %s, of the %s that it owns",
			f.cpus, want.Owned)
		found.Cause, found.Remedy = f.whyConfined()
	default:
		found.Message = fmt.Sprintf("no work was seen on CPUs %s, of the %s that it owns", f.cpus, want.Owned)
		found.Cause = "the program has fewer busy threads than the rank has cores: it is serial, or asks for fewer"
		found.Remedy = "start more ranks or more threads, or check that the program was built with OpenMP"
		if len(f.tids) > 0 {
			found.Cause, found.Remedy = f.whyConfined()
		}
	}
	return found
}

func (f fault) whyOffPlaces(want Expectation) (cause, remedy string) {
	environ := f.process.Environ
	for _, name := range []string{"KMP_AFFINITY", "GOMP_CPU_AFFINITY", "KMP_HW_SUBSET"} {
		if value := environ.Get(name); value != "" {
			return fmt.Sprintf("%s=%.40q overrides the places", name, value),
				"unset " + name + " where it is set, such as in a script"
		}
	}
	switch policy := environ.first("OMP_PROC_BIND"); {
	case policy == "primary" || policy == "master":
		return "OMP_PROC_BIND=" + policy + " keeps the team on one place", "unset OMP_PROC_BIND, or set it to close"
	case len(want.Places) > 0 && !slices.Equal(environ.ExplicitPlaces(), want.Places) && !environ.hasFollowedPlaces():
		return "a script or wrapper changed or removed OMP_PLACES",
			"leave OMP_PLACES alone there, or put `gorun exec` before the program"
	case f.kind == Floating:
		return "the program or one of its libraries widened its threads' masks",
			"turn that pinning off, or set OMP_PROC_BIND=false if the threads are meant to float"
	case f.process.OpenMP.Preloaded:
		return ownPinning, "turn that pinning off"
	default:
		return ownPinning + ", or a pool inherited the pinned main thread's place",
			"turn that pinning off; if the threads are not OpenMP's, " + loadLibrary
	}
}

const (
	ownPinning  = "the program pins its own threads, or a wrapper narrowed its mask"
	loadLibrary = "let gorun preload libgorun.so (no --no-preload, and LD_PRELOAD kept), or set OMP_PROC_BIND=false"
)

func (f fault) whyCrowded(want Expectation) (cause, remedy string) {
	if f.cpus == want.Mask {
		return "the program starts more threads or processes than its rank has CPUs",
			"give the rank more CPUs, or make its pools smaller"
	}
	return f.whyConfined()
}

func (f fault) whyConfined() (cause, remedy string) {
	if f.onFirstPlace && f.besideRuntime && !f.process.OpenMP.Preloaded {
		return "OpenMP pinned the main thread, whose mask pools such as BLAS's and Python's inherit, " +
			"and size themselves by", loadLibrary
	}
	return ownPinning, "turn that pinning off"
}
