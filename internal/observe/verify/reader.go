package verify

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"gorun/internal/observe/sample"
	"gorun/internal/sys/process"
	"gorun/internal/sys/procfs"
	"gorun/placement"
)

// A Reader adds to samples what a Checker needs: the threads' masks and work, and the processes' use of OpenMP.
type Reader struct {
	// known has the processes of the last sample.
	known       map[sample.Identity]*probed
	executables map[string]executable
	masks       process.MaskReader
}

// probed is what is remembered of a process between samples.
type probed struct {
	Process
	// The environment and the memory map are slow to read. They are read again at nextProbe, which doubles the time
	// since the program was first seen at execed, or sooner if the program or its threads change.
	execed, nextProbe time.Duration
}

// NewReader returns a reader for the successive samples of one sampler.
func NewReader() *Reader { return &Reader{executables: map[string]executable{}} }

// Read returns a reading of each rank that has a living thread.
func (r *Reader) Read(s sample.Sample) map[placement.RankID]Reading {
	readings, known := map[placement.RankID]Reading{}, map[sample.Identity]*probed{}
	for rank, processes := range s.Ranks {
		for _, p := range processes {
			threads := r.threadsOf(p)
			if len(threads) == 0 {
				continue
			}
			e := r.known[p.Identity]
			if e == nil || e.Path != p.Path {
				e = &probed{execed: s.At, nextProbe: s.At}
			}
			e.Process.Process, known[p.Identity] = p, e
			r.probe(e, threads, s.At)
			readings[rank] = Reading{s.At, append(readings[rank].Processes, e.Process)}
		}
	}
	r.known = known
	return readings
}

// threadsOf leaves out the threads that have ended.
func (r *Reader) threadsOf(p sample.Process) (threads []Thread) {
	for _, tid := range p.TIDs {
		stat, exists := p.FirstThread, true
		if tid != p.PID {
			stat, exists = procfs.ThreadStat(p.PID, tid)
		}
		if !exists || sample.HasEnded(stat) {
			continue
		}
		if mask, err := r.masks.Read(tid); err == nil {
			threads = append(threads, Thread{tid, mask, stat.Last, stat.Worked, stat.State == 'R', stat.State == 'S'})
		}
	}
	return threads
}

// probe records a process's threads, and reads again what is slow to read if that is due.
func (r *Reader) probe(e *probed, threads []Thread, now time.Duration) {
	earlier := e.Threads
	e.Threads = threads
	teamMayHaveEnded := e.OpenMP.HasTeam && !stillLive(earlier, threads)
	due := now >= e.nextProbe || len(threads) > len(earlier) && !e.OpenMP.settled()
	if !teamMayHaveEnded && !due {
		return
	}
	found := e.Process
	if teamMayHaveEnded {
		found.OpenMP = r.findOpenMP(e.PID, e.Path)
	}
	if due {
		found.Environ, found.Tool, e.nextProbe = procfs.Environ(e.PID), e.IsTool(), now+(now-e.execed)
		if !found.OpenMP.settled() && (len(threads) > 1 || threads[0].Worked >= stableWork) {
			found.OpenMP = r.findOpenMP(e.PID, e.Path)
		}
	}
	// A process that is exiting has lost its executable, its environment and its memory map, but is still the same
	// program.
	if _, err := os.Readlink(procfs.Path(e.PID, "exe")); !errors.Is(err, fs.ErrNotExist) {
		e.Process = found
	}
}

// stillLive reports whether all the earlier threads are left. The kernel lists newer threads after them.
func stillLive(earlier, now []Thread) bool {
	same := func(a, b Thread) bool { return a.TID == b.TID }
	return len(now) >= len(earlier) && slices.EqualFunc(earlier, now[:len(earlier)], same)
}
