package verify

import (
	"path/filepath"
	"slices"
	"strings"
)

// A Target is a running rank.
type Target struct {
	Expectation
	PID int
	// Command is the path of what was started, and Application that of the program behind any
	// wrappers. Neither has symbolic links.
	Command, Application string
}

// A watched rank tells its application from its wrappers, which may run wherever they like.
type watched struct {
	Target
	// members are the processes known to be the application, or to descend from it.
	members map[int]bool
	found   bool
	// An application such as a shell can become another program before the first sample. Until it
	// is recognised, the processes at the ends of the tree are checked separately.
	certain, guessed *Checker
}

func newWatched(target Target) *watched {
	want, unwrapped := target.Expectation, target.Command == target.Application
	return &watched{Target: target, found: unwrapped, certain: NewChecker(want), guessed: NewChecker(want)}
}

func (s *watched) add(sample Sample) {
	if s.Command != s.Application {
		s.recognise(sample.Processes)
	}
	parents := map[int]bool{}
	for _, p := range sample.Processes {
		parents[p.Parent] = true
	}
	ignored := func(p Process) bool { return s.Command != s.Application && !s.members[p.PID] }
	if !s.found {
		ignored = func(p Process) bool { return parents[p.PID] || p.Path == s.Command }
	}
	sample.Processes = slices.DeleteFunc(sample.Processes, func(p Process) bool { return p.Tool || ignored(p) })
	s.checker().Add(sample)
}

// checker returns the one that is fed now.
func (s *watched) checker() *Checker {
	if s.found {
		return s.certain
	}
	return s.guessed
}

func (s *watched) recognise(processes []Process) {
	members := map[int]bool{}
	for grown := true; grown; {
		grown = false
		for _, p := range processes {
			related := s.members[p.PID] || s.members[p.Parent] || members[p.Parent]
			if !members[p.PID] && (related || s.isApplication(p)) {
				members[p.PID], grown, s.found = true, true, true
			}
		}
	}
	s.members = members
}

// isApplication knows a script by its name, since its executable is the interpreter.
func (s *watched) isApplication(p Process) bool {
	name := filepath.Base(s.Application)
	return p.Path == s.Application || p.Name == name[:min(len(name), longestName)] || p.isUnderValgrind()
}

// isUnderValgrind reports a program that runs inside one of valgrind's tools, and has its name.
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
	// A wrapper's helpers end the tree too, but they do little work.
	if guess := s.guessed.Report(); !s.found && len(guess.Busy()) > 0 {
		return guess
	}
	return s.certain.Report()
}
