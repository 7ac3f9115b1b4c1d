package omp

import (
	"cmp"
	"strconv"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/sys/environ"
	"gorun/placement/cpuset"
)

// WhyFixed says why threads with these preferences cannot be moved to borrowed CPUs, or returns "" if they can.
// p is nil for a program whose variables are left alone.
func (p *Preferences) WhyFixed() string {
	switch {
	case p == nil:
		return "gorun leaves OpenMP's variables alone, as under --no-omp"
	case p.nested:
		return environ.NumThreads + "=" + p.numThreads + " asks for nested teams"
	case strings.Contains(p.procBind, ","):
		return environ.ProcBind + "=" + p.procBind + " asks for nested teams"
	case !allOf(p.procBind, "true", "close", "spread"):
		return environ.ProcBind + "=" + p.procBind + " gives no thread a place of its own"
	}
	return ""
}

// forBorrowing returns the settings of a rank that may borrow CPUs: twice the threads, unless the user has set their
// number. The places repeat as a whole list, so that a smaller team still spreads over them.
func (p *Preferences) forBorrowing(s Settings, threads int) Settings {
	own := lists.Unique(s.Places)
	if p.threads > 0 && p.threads <= len(own) {
		return s
	}
	if threads < len(own) { // only the places that get a thread are repeated
		all, stride := own, threads
		if strings.EqualFold(s.ProcBind, "spread") {
			stride = len(all)
		}
		own = make([]cpuset.CPUs, threads)
		for i := range own {
			own[i] = all[i*stride/threads]
		}
	}
	s.Places = make([]cpuset.CPUs, cmp.Or(p.threads, 2*threads))
	for i := range s.Places {
		s.Places[i] = own[i%len(own)]
	}
	s.NumThreads, s.ProcBind = strconv.Itoa(len(s.Places)), "close"
	return s
}
