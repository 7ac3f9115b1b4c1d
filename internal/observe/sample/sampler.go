package sample

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"gorun/internal/lists"
	"gorun/internal/sys/procfs"
	"gorun/placement"
)

// A Sampler reads /proc only when it is asked for a sample. Several goroutines may use it at once.
type Sampler struct {
	begun time.Time

	// news is what Add and Ended have left for the next sample, so that neither waits for one that is under way.
	newsMu sync.Mutex
	news   []func()

	mu    sync.Mutex
	trees []*tree
	// byPID has the latest tree whose root had each pid.
	byPID map[int]*tree
	// known has every process of the node, so that one that is no rank's is read only once.
	known map[int]*entry
}

// An entry is what is remembered of a process between samples.
type entry struct {
	Process
	inode   uint64
	session int
	// owner is nil unless the process has been found to be a rank's, which it then remains.
	owner *tree
	// unmarkedBy counts the trees, from the first, whose marks the process has been found to lack.
	unmarkedBy int
}

// NewSampler returns a sampler with no ranks, whose clock starts now.
func NewSampler() *Sampler { return &Sampler{begun: time.Now(), byPID: map[int]*tree{}} }

// Add makes a root's processes part of the samples that follow. A rank may have several roots.
func (s *Sampler) Add(root Root) {
	t := &tree{Root: root, seenAt: ticksAt(root.SeenAt)}
	s.beforeNextSample(func() { s.trees, s.byPID[root.PID] = append(s.trees, t), t })
}

// Ended says when a rank's root was collected. The processes that the root has left behind are still sampled.
func (s *Sampler) Ended(rank placement.RankID, at time.Time) {
	endedAt := ticksAt(at)
	s.beforeNextSample(func() {
		for _, t := range s.trees {
			if t.Rank == rank {
				t.endedAt = endedAt
			}
		}
	})
}

func (s *Sampler) beforeNextSample(change func()) {
	s.newsMu.Lock()
	defer s.newsMu.Unlock()
	s.news = append(s.news, change)
}

func (s *Sampler) applyNews() {
	s.newsMu.Lock()
	defer s.newsMu.Unlock()
	for _, change := range s.news {
		change()
	}
	s.news = nil
}

// Sample walks /proc once. It leaves out the processes that end meanwhile.
func (s *Sampler) Sample() Sample {
	s.mu.Lock()
	defer s.mu.Unlock()
	sample := Sample{At: time.Since(s.begun), Ranks: map[placement.RankID][]Process{}}
	entries := s.list()
	s.applyNews() // after the listing, so that no pid in it was reused after the last news
	for _, e := range entries {
		if owner := s.ownerOf(e, len(entries)); owner != nil && s.refresh(e) {
			sample.Ranks[owner.Rank] = append(sample.Ranks[owner.Rank], e.Process)
		}
	}
	return sample
}

// list brings known up to date, and returns its entries in the order of their pids.
func (s *Sampler) list() (entries []*entry) {
	known := make(map[int]*entry, len(s.known))
	for _, dir := range directoriesIn("/proc") {
		e := s.known[dir.id]
		if e == nil || e.inode != dir.inode && !e.Exists() {
			stat, exists := procfs.ProcessStat(dir.id)
			if !exists {
				continue
			}
			e = &entry{Process: Process{Identity: Identity{dir.id, stat.Born}, Parent: stat.Parent}}
			e.session = stat.Session
		}
		e.inode = dir.inode
		known[dir.id], entries = e, append(entries, e)
	}
	s.known = known
	return entries
}

// ownerOf returns nil for a process that is no rank's. It looks at so many generations of ancestors at most, because
// pids that are reused within one tick could make a circle of parents.
func (s *Sampler) ownerOf(e *entry, generations int) *tree {
	if e == nil || generations == 0 {
		return nil
	}
	if t := s.byPID[e.PID]; e.owner == nil && t != nil && t.hasRoot(e.Identity) {
		e.owner = t
	}
	if e.owner == nil {
		e.owner = s.ownerOf(s.parentOf(e), generations-1)
	}
	if t := s.byPID[e.session]; e.owner == nil && t != nil && t.hasInSession(e.Identity) {
		e.owner = t
	}
	if e.owner == nil && e.Parent == self {
		e.owner = s.markedOwner(e)
	}
	return e.owner
}

var self = os.Getpid()

// parentOf returns nil if the parent is hidden. If the parent has ended, it returns the process that adopted the child.
func (s *Sampler) parentOf(e *entry) *entry {
	if parent := s.known[e.Parent]; e.Parent == 0 || parent != nil && parent.Born <= e.Born {
		return parent
	}
	stat, exists := e.Stat()
	if !exists {
		return nil
	}
	e.Parent = stat.Parent
	return s.known[e.Parent]
}

// markedOwner is for the sampling process's own children, among which are the ranks' orphans.
func (s *Sampler) markedOwner(e *entry) *tree {
	untried := s.trees[e.unmarkedBy:]
	if len(untried) == 0 {
		return nil
	}
	environ := procfs.Environ(e.PID)
	if i := slices.IndexFunc(untried, func(t *tree) bool { return t.hasMarked(environ) }); i >= 0 {
		return untried[i]
	}
	if len(environ) > 1 { // a process that is in the middle of an exec shows no variables
		e.unmarkedBy = len(s.trees)
	}
	return nil
}

// refresh reads what can change of a rank's process, and reports whether the process still exists.
func (s *Sampler) refresh(e *entry) bool {
	tids := lists.Map(directoriesIn(procfs.Path(e.PID, "task")), func(dir directory) int { return dir.id })
	path, err := os.Readlink(procfs.Path(e.PID, "exe"))
	stat, exists := e.Stat() // last, so that it vouches for what was read before
	if !exists {
		delete(s.known, e.PID)
		return false
	}
	e.Name, e.FirstThread, e.TIDs = stat.Name, stat, tids
	// A process that is exiting has lost its executable, but is still the same program.
	if !errors.Is(err, fs.ErrNotExist) {
		e.Path = path
	}
	return true
}
