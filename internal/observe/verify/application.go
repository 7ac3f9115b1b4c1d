package verify

import (
	"path/filepath"
	"slices"
	"strings"

	"gorun/internal/observe/sample"
)

// A target is a running rank.
type target struct {
	Expectation
	// Command is the path of what was started, and Application that of the program behind any
	// wrappers. Neither has symbolic links.
	Command, Application string
}

// A watched rank tells its application from its wrappers, which may run wherever they like.
type watched struct {
	target
	// members are the processes known to be the application, or to descend from it.
	members map[sample.Identity]bool
	// found says that the application has been recognised.
	found bool
	// certain checks the application. But an application such as a shell can become another program before the
	// first sample, so until it is recognised, guessed checks the processes that have no children.
	certain, guessed *Checker
}

func newWatched(rank target) *watched {
	want, unwrapped := rank.Expectation, rank.Command == rank.Application
	return &watched{target: rank, found: unwrapped, certain: NewChecker(want), guessed: NewChecker(want)}
}

func (s *watched) add(reading Reading) {
	if s.Command != s.Application {
		s.recognise(reading.Processes)
	}
	parents := map[int]bool{}
	for _, p := range reading.Processes {
		parents[p.Parent] = true
	}
	ignored := func(p Process) bool { return s.Command != s.Application && !s.members[p.Identity] }
	if !s.found {
		ignored = func(p Process) bool { return parents[p.PID] || p.Path == s.Command }
	}
	reading.Processes = slices.DeleteFunc(reading.Processes, func(p Process) bool { return p.Tool || ignored(p) })
	s.checker().Add(reading)
}

// checker returns the checker that gets the readings now.
func (s *watched) checker() *Checker {
	if s.found {
		return s.certain
	}
	return s.guessed
}

// recognise brings members up to date.
func (s *watched) recognise(processes []Process) {
	parents := map[int]bool{} // the pids of members, and of those that have ended since the last sample
	for id := range s.members {
		parents[id.PID] = true
	}
	for _, p := range processes {
		parents[p.PID] = s.members[p.Identity] // another process may have taken a member's pid
	}
	members := map[sample.Identity]bool{}
	for grown := true; grown; {
		grown = false
		for _, p := range processes {
			if !members[p.Identity] && (parents[p.PID] || parents[p.Parent] || s.isApplication(p)) {
				members[p.Identity], parents[p.PID], grown, s.found = true, true, true, true
			}
		}
	}
	s.members = members
}

// isApplication knows a script by its name, since its executable is the interpreter.
func (s *watched) isApplication(p Process) bool {
	name := filepath.Base(s.Application)
	return p.Path == s.Application || p.Name == name[:min(len(name), sample.LongestName)] || p.isUnderValgrind()
}

// isUnderValgrind reports whether the process is a program inside one of valgrind's tools, whose name it then has.
func (p Process) isUnderValgrind() bool {
	return filepath.Base(filepath.Dir(p.Path)) == "valgrind" && strings.HasSuffix(p.Path, "-linux")
}

func (s *watched) urgency() urgency {
	switch {
	case s.found && s.Command != s.Application && s.certain.samples <= stableSamples:
		return undecided // the wait for the wrapper is over, and the program may be brief
	case len(s.certain.seen) == 0 && (s.found || len(busyOf(s.guessed.seen)) == 0):
		return unseen
	case s.certain.undecided() && (s.found || s.guessed.undecided()):
		return undecided
	}
	return decided
}

func (s *watched) report() RankReport {
	s.certain.dropIfBrief()
	s.guessed.dropIfBrief()
	// A wrapper's helpers have no children either, but they do little work.
	if guess := s.guessed.Report(); !s.found && len(guess.Busy()) > 0 {
		return guess
	}
	return s.certain.Report()
}
