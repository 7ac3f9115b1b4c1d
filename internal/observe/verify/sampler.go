package verify

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"gorun/internal/rank/wrapper"
	"gorun/internal/sys/process"
	"gorun/internal/sys/procfs"
)

// A Sampler reads trees of processes from /proc. What ends while it is read is left out.
type Sampler struct {
	begun time.Time
	// known has every process of the node, so that an unrelated one is read only once.
	known       map[int]*entry
	executables map[string]executable
	masks       process.MaskReader
}

// An entry is what is remembered of a process between samples.
type entry struct {
	Process
	session int
	// root is the tree that the process was first seen in. It stays there if it is orphaned.
	root int
	// What is slow to read is read again at nextProbe, or when the program or its threads change.
	execed, nextProbe time.Duration
}

// NewSampler returns a sampler whose clock starts now.
func NewSampler() *Sampler {
	return &Sampler{begun: time.Now(), executables: map[string]executable{}}
}

// Sample returns a sample of each root that has a process left: itself, its descendants, and the
// rest of the session that it leads.
func (s *Sampler) Sample(roots ...int) map[int]Sample {
	now, pids := time.Since(s.begun), procfs.Processes()
	s.learn(pids)
	for _, root := range roots {
		if e := s.known[root]; e != nil {
			e.root = root
		}
	}
	samples := map[int]Sample{}
	for _, pid := range pids {
		root := s.rootOf(pid, roots)
		if root == 0 {
			continue
		}
		if alive := s.refresh(s.known[pid], now); alive {
			samples[root] = Sample{now, append(samples[root].Processes, s.known[pid].Process)}
		}
	}
	return samples
}

func (s *Sampler) learn(pids []int) {
	known := make(map[int]*entry, len(pids))
	for _, pid := range pids {
		if e := s.known[pid]; e != nil {
			known[pid] = e
		} else if stat, ok := procfs.ProcessStat(pid); ok {
			known[pid] = &entry{Process: Process{PID: pid, Parent: stat.Parent}, session: stat.Session}
		}
	}
	s.known = known
}

// rootOf returns 0 for a process that is in none of the trees.
func (s *Sampler) rootOf(pid int, roots []int) int {
	process := s.known[pid]
	// Reused ids could make a circle of parents.
	for e, steps := process, len(s.known); e != nil && steps > 0; e, steps = s.known[e.Parent], steps-1 {
		if e.root == 0 && slices.Contains(roots, e.session) {
			e.root = e.session
		}
		if e.root != 0 {
			process.root = e.root
			return e.root
		}
	}
	return 0
}

// refresh reports whether the process still lives.
func (s *Sampler) refresh(e *entry, now time.Duration) bool {
	var threads []Thread
	for _, tid := range procfs.Threads(e.PID) {
		stat, ok := procfs.ThreadStat(e.PID, tid)
		if !ok || stat.State == 'Z' || stat.State == 'X' {
			continue
		}
		if tid == e.PID {
			e.Name = stat.Name
		}
		if mask, err := s.masks.Read(tid); err == nil {
			threads = append(threads, Thread{tid, mask, stat.Last, stat.Worked, stat.State == 'R', stat.State == 'S'})
		}
	}
	if len(threads) == 0 {
		return false
	}
	// A process that is exiting has lost its executable and its maps, but is still the same program.
	path, err := os.Readlink(procfs.Path(e.PID, "exe"))
	if errors.Is(err, fs.ErrNotExist) {
		e.Threads = threads
		return true
	}
	if path != e.Path {
		e.Path, e.OpenMP, e.execed, e.nextProbe = path, OpenMP{}, now, now
	}
	if e.OpenMP.HasTeam && !stillLive(e.Threads, threads) { // the team may have ended with them
		e.OpenMP = s.findOpenMP(e.PID, e.Path)
	}
	if now >= e.nextProbe || len(threads) > len(e.Threads) && !e.OpenMP.settled() {
		e.Environ, e.nextProbe = procfs.Environ(e.PID), now+(now-e.execed)
		args := procfs.Text(procfs.Path(e.PID, "cmdline"))
		e.Tool = wrapper.IsTool(e.Path, strings.Split(args, "\x00"))
		if !e.OpenMP.settled() && (len(threads) > 1 || threads[0].Worked >= stableWork) {
			e.OpenMP = s.findOpenMP(e.PID, e.Path)
		}
	}
	e.Threads = threads
	return true
}

// stillLive reports whether all the earlier threads are left. The kernel lists newer ones after them.
func stillLive(earlier, now []Thread) bool {
	same := func(a, b Thread) bool { return a.TID == b.TID }
	return len(now) >= len(earlier) && slices.EqualFunc(earlier, now[:len(earlier)], same)
}
