package coordinator

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"gorun/internal/lists"
	"gorun/internal/output"
	"gorun/internal/planner"
	"gorun/internal/rank/program"
	"gorun/internal/settings"
	"gorun/internal/sys/exitcode"
	"gorun/internal/transport"
	"gorun/internal/transport/framing"
	"gorun/placement"
)

// FuzzSimulatedJob draws options, rank exits, signals, stalls of the reader and lost links from a seed, and plays them
// to the real coordinator and transport on a fake clock.
func FuzzSimulatedJob(f *testing.F) {
	for seed := range uint64(600) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		synctest.Test(t, func(t *testing.T) {
			s := newSimulation(seed)
			s.check(t, s.run(t))
		})
	})
}

// A cause could give the job its status. The coordinator learns of it at some time from earliest to latest.
type cause struct {
	status           int
	earliest, latest time.Duration
}

type simulation struct {
	random  *rand.Rand
	start   time.Time
	nodes   []*simulatedNode
	job     Job
	output  output.Config
	signals chan os.Signal
	// The reader takes nothing in this time, which may have no end.
	stallFrom, stallTo time.Duration
	over               chan struct{}
	stops              atomic.Int32

	mu     sync.Mutex
	causes []cause
	lost   []*simulatedNode
	// lostEarly says that a node was lost before its ranks had started.
	lostEarly bool
	lines     map[placement.RankID]int
	notices   []string
	faults    []string
}

const never = 100 * time.Hour

func newSimulation(seed uint64) *simulation {
	s := &simulation{
		random: rand.New(rand.NewPCG(seed, 0)), start: time.Now(), signals: make(chan os.Signal, 16),
		over: make(chan struct{}), lines: map[placement.RankID]int{},
	}
	s.job = Job{Layout: &planner.Layout{Programs: []program.Program{{Args: []string{"app"}}}}, Signals: s.signals}
	s.output.Stdout = s
	s.job.Notice = func(message string) { s.note(func() { s.notices = append(s.notices, message) }) }
	for range 1 + s.random.IntN(3) {
		node := &simulatedNode{}
		node.onExit = func(rank *simulatedRank) {
			if !s.isLost(node) {
				s.blame(rank.code, 0)
			}
		}
		if s.chance(3) {
			node.preparing, node.starting = s.moment()/8, s.moment()/8
		}
		s.nodes = append(s.nodes, node)
	}
	if s.chance(3) {
		s.job.Timeout = s.moment()
	}
	if s.chance(2) {
		s.stallFrom = s.moment() - time.Second
		s.stallTo = s.stallFrom + s.moment()
		if s.job.Timeout > 0 && s.chance(2) {
			s.stallTo = never
		}
	}
	return s
}

func (s *simulation) chance(oneIn int) bool { return s.random.IntN(oneIn) == 0 }

// moment is often close to another, and to the time of a grace period.
func (s *simulation) moment() time.Duration {
	within := []time.Duration{time.Second, 8 * time.Second, time.Minute}[s.random.IntN(3)]
	return time.Millisecond + time.Duration(s.random.Int64N(int64(within)))
}

func (s *simulation) now() time.Duration { return time.Since(s.start) }

func (s *simulation) note(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *simulation) isLost(node *simulatedNode) (lost bool) {
	s.note(func() { lost = slices.Contains(s.lost, node) })
	return lost
}

func (s *simulation) blame(status int, unnoticedFor time.Duration) {
	if status != 0 {
		s.note(func() { s.causes = append(s.causes, cause{status, s.now(), s.now() + unnoticedFor}) })
	}
}

// pause reports false if the job is over first.
func (s *simulation) pause(length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-s.over:
		return false
	}
}

// Write is the reader of the job's output.
func (s *simulation) Write(line []byte) (int, error) {
	if s.now() >= s.stallFrom && s.now() < s.stallTo && !s.pause(s.stallTo-s.now()) {
		return 0, os.ErrClosed
	}
	var rank placement.RankID
	var number int
	_, err := fmt.Sscan(string(line), &rank, &number)
	s.note(func() {
		if s.lines[rank]++; s.lines[rank] != number {
			s.faults = append(s.faults, fmt.Sprintf("the line %q is out of order", line))
		}
	})
	return len(line), err
}

// trouble draws something that happens to a job from outside.
func (s *simulation) trouble() func() {
	node := s.nodes[s.random.IntN(len(s.nodes))]
	lose := func(unnoticedFor time.Duration, cut func()) func() {
		return func() {
			if !node.drained.Load() {
				s.blame(exitcode.Refused, unnoticedFor)
				s.note(func() {
					s.lost = append(s.lost, node)
					s.lostEarly = s.lostEarly || len(node.ranks) > 0 && !node.started.Load()
				})
				cut()
			}
		}
	}
	switch sig := []syscall.Signal{syscall.SIGINT, syscall.SIGTERM}[s.random.IntN(2)]; s.random.IntN(5) {
	case 0:
		return lose(0, node.hangUp)
	case 1:
		return lose(defaultHostTimeout*5/4, func() { node.silent.Store(true) })
	case 2:
		return s.suspendAndResume
	default:
		return func() {
			s.blame(exitcode.SignalBase+int(sig), 0)
			s.signals <- sig
		}
	}
}

func (s *simulation) suspendAndResume() {
	before := s.stops.Load()
	s.signals <- syscall.SIGTSTP
	if s.pause(2 * linger) {
		s.note(func() {
			// A job that is told to end meanwhile does not stop.
			if s.stops.Load() == before && len(s.causes) == 0 && s.job.Timeout == 0 {
				s.faults = append(s.faults, "Ctrl-Z did not stop the coordinator")
			}
		})
		s.signals <- syscall.SIGCONT
	}
}

func (s *simulation) connect(t *testing.T) *Cluster {
	t.Helper()
	var remote Remote
	var routes []transport.Route
	for id, node := range s.nodes {
		remote.Hosts = append(remote.Hosts, fmt.Sprint("n", id))
		agents := map[string]placement.NodeID{framing.Only: placement.NodeID(id)}
		routes = append(routes, transport.Route{Agents: agents, Open: node.open})
	}
	cluster, err := connect(t.Context(), remote, routes)
	if err != nil {
		t.Fatal(err)
	}
	apps := []placement.App{{Ranks: 1 + s.random.IntN(min(6, 4*len(s.nodes)))}}
	s.job.Plan, err = placement.Map(placement.Request{Nodes: cluster.Nodes(), Apps: apps})
	if err != nil {
		t.Fatal(err)
	}
	for _, planned := range s.job.Plan.Ranks {
		rank := &simulatedRank{id: planned.ID, lifetime: s.moment(), stubborn: s.chance(3), lines: s.random.IntN(4)}
		if s.chance(6) {
			rank.code = 1 + int(rank.id)
		}
		s.nodes[planned.Node].ranks = append(s.nodes[planned.Node].ranks, rank)
	}
	s.drawOptions(t)
	return cluster
}

// run returns the job's status.
func (s *simulation) run(t *testing.T) int {
	t.Helper()
	cluster := s.connect(t)
	coordinator, err := cluster.prepare(t.Context(), withDefaults(t, s.job, s.output))
	if err != nil {
		t.Fatal(err)
	}
	coordinator.suspension.stopProcess = func() { s.stops.Add(1) }
	var troubles []func()
	for range s.random.IntN(4) {
		wait, trouble := s.moment(), s.trouble()
		troubles = append(troubles, func() {
			if s.pause(wait) {
				trouble()
			}
		})
	}
	go func() {
		for _, trouble := range troubles {
			trouble()
		}
	}()
	hang := time.AfterFunc(time.Hour, func() { panic("the job does not end") })
	execution, err := cluster.start(t.Context(), coordinator)
	if execution != nil {
		_, err = execution.Wait()
	} else if err == nil {
		t.Error("Start returned neither a job nor an error")
	}
	hang.Stop()
	close(s.over)
	for _, node := range s.nodes {
		node.done.Wait() // an agent that is cut off must end by itself
	}
	synctest.Wait() // for a write that had begun when the job gave up on its output
	if failure, ok := errors.AsType[*exitcode.Error](err); ok {
		return failure.Status
	} else if err != nil {
		return exitcode.Refused
	}
	return 0
}

func (s *simulation) check(t *testing.T, status int) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	dropped := slices.ContainsFunc(s.notices, func(notice string) bool { return strings.HasPrefix(notice, "dropped") })
	if want := s.rightStatuses(dropped); !slices.Contains(want, status) {
		t.Errorf("the status is %d, want one of %v, from %+v", status, want, s.causes)
	}
	interrupted := slices.ContainsFunc(s.causes, func(c cause) bool { return c.status > exitcode.SignalBase })
	if dropped && (s.stallTo == 0 || s.job.Timeout == 0 && !interrupted) {
		t.Error("output was dropped for no good reason")
	}
	for _, node := range s.nodes {
		for _, rank := range node.ranks {
			if s.lines[rank.id] != int(rank.written.Load()) && !dropped && !slices.Contains(s.lost, node) {
				t.Errorf("rank %d wrote %d lines, and %d arrived", rank.id, rank.written.Load(), s.lines[rank.id])
			}
		}
	}
	for _, fault := range s.faults {
		t.Error(fault)
	}
}

// prepared returns when the last node is.
func (s *simulation) prepared() time.Duration {
	return slices.Max(lists.Map(s.nodes, func(node *simulatedNode) time.Duration { return node.preparing }))
}

// rightStatuses returns those that the job may end with.
func (s *simulation) rightStatuses(dropped bool) []int {
	causes, lastEnd := s.causes, time.Duration(0)
	for _, node := range s.nodes {
		for _, rank := range node.ranks {
			end := s.prepared() + node.starting + rank.lifetime // if it is left alone
			if !slices.Contains(s.lost, node) {
				lastEnd = max(lastEnd, end)
			}
			switch timeout := s.job.Timeout; {
			case timeout == 0:
			case end > timeout && !slices.Contains(s.lost, node):
				causes = append(causes, cause{exitcode.TimedOut, timeout, timeout})
			case dropped || s.lost != nil: // its exit may have gone unheard, or its start been held up
				causes = append(causes, cause{exitcode.TimedOut, timeout, never})
			}
		}
	}
	if !s.job.NoKill && s.job.BadExits == settings.EndJob {
		return firstOf(causes)
	}
	// A failed rank gives the status only if nothing ends the job. Under NoKill, a loss ends it only at its very
	// start or end.
	var exits, endings []cause
	for _, c := range causes {
		switch {
		case c.status < exitcode.TimedOut:
			exits = append(exits, c)
		case c.status != exitcode.Refused || !s.job.NoKill:
			endings = append(endings, c)
		case s.lostEarly || c.latest >= lastEnd || c.earliest <= s.prepared():
			endings = append(endings, cause{c.status, c.earliest, never})
		}
	}
	if s.lostEarly || slices.ContainsFunc(endings, func(c cause) bool { return c.latest < never }) {
		return firstOf(endings)
	}
	ofExits := firstOf(exits)
	if s.job.BadExits == settings.CombineBits {
		ofExits = s.combined(exits)
	}
	return append(lists.Map(endings, func(c cause) int { return c.status }), ofExits...)
}

// combined returns the bitwise OR of the exits, of which any may have gone unheard if a node was lost.
func (s *simulation) combined(exits []cause) []int {
	statuses := []int{0}
	for _, exit := range exits {
		heard := lists.Map(statuses, func(status int) int { return status | exit.status })
		if s.lost != nil {
			heard = append(heard, statuses...)
		}
		statuses = slices.Compact(slices.Sorted(slices.Values(heard)))
	}
	return statuses
}

// firstOf returns the statuses of the causes that the coordinator can have learnt of first.
func firstOf(causes []cause) (statuses []int) {
	for _, c := range causes {
		if !slices.ContainsFunc(causes, func(other cause) bool { return other.latest < c.earliest }) {
			statuses = append(statuses, c.status)
		}
	}
	if len(causes) == 0 {
		return []int{0}
	}
	return statuses
}
