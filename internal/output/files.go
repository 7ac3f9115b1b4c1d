package output

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

// A fileSet holds the files that get a job's output. A job can have more of them than a process has descriptors, so
// only some stay open, and the others are opened for each write. Its methods may be called concurrently.
type fileSet struct {
	mu        sync.Mutex
	byPath    map[string]*file
	uncreated []*file
	open      map[*file]*os.File
	// room is how many regular files may stay open.
	room            int
	started, closed bool
}

// creators is how many files are made at a time. On a network's file system, each takes a round trip.
const creators = 32

// newFileSet leaves most of the process's descriptors to the ranks' pipes. The room has a bound too, since each fork
// copies every descriptor.
func newFileSet() *fileSet {
	const share, bound = 16, 4096
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // it cannot fail
	return &fileSet{byPath: map[string]*file{}, open: map[*file]*os.File{}, room: int(min(limit.Cur/share, bound))}
}

// A use is what a file is for.
type use uint8

const (
	// A copy is not kept open while ranks are starting, since their pipes may need nearly every descriptor.
	copying use = iota
	replacing
	appending
)

// A file is one path of a fileSet.
type file struct {
	set  *fileSet
	path string
	use  use
	// create makes the file, or empties it unless it is to be appended to. It acts only once.
	create func() error
	isFIFO bool // set by create
}

// file returns the same value for each use of a path, and does not touch the file yet.
func (s *fileSet) file(path string, use use) *file {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.byPath[path]; known != nil {
		return known
	}
	f, flags := &file{set: s, path: path, use: use}, os.O_TRUNC
	if use == appending {
		flags = 0
	}
	f.create = sync.OnceValue(func() error {
		opened, err := f.open(flags)
		if err != nil {
			return err
		}
		info := fileInfo(opened)
		f.isFIFO = info != nil && info.Mode()&fs.ModeNamedPipe != 0
		return f.release(opened)
	})
	s.byPath[path], s.uncreated = f, append(s.uncreated, f)
	return f
}

// createNew makes the files that have been named since its last call. It waits for the reader of a FIFO.
func (s *fileSet) createNew() error {
	s.mu.Lock()
	files := make(chan *file, len(s.uncreated))
	for _, f := range s.uncreated {
		files <- f
	}
	s.uncreated = nil
	s.mu.Unlock()
	close(files)
	failures := make([]error, min(len(files), creators))
	var done sync.WaitGroup
	for i := range failures {
		done.Go(func() {
			for f := range files {
				if failures[i] = f.create(); failures[i] != nil {
					return
				}
			}
		})
	}
	done.Wait()
	return cmp.Or(failures...)
}

// ranksStarted lets copies stay open too.
func (s *fileSet) ranksStarted() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started = true
}

// holds reports whether one of the set's paths leads to a file.
func (s *fileSet) holds(file fs.FileInfo) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for path := range s.byPath {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, file) {
			return true
		}
	}
	return false
}

// close keeps any later write from touching a file.
func (s *fileSet) close() error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	return s.flush()
}

// flush closes the descriptors, and so reports the errors that a network's file system keeps until then.
func (s *fileSet) flush() (err error) {
	s.mu.Lock()
	open := s.open
	s.open, s.room = map[*file]*os.File{}, 0
	s.mu.Unlock()
	for _, opened := range open {
		err = errors.Join(err, opened.Close())
	}
	return err
}

// Write holds no lock while it opens or writes, so that different files are written in parallel.
func (f *file) Write(data []byte) (int, error) {
	if err := f.create(); err != nil {
		return 0, err
	}
	f.set.mu.Lock()
	opened := f.set.open[f]
	f.set.mu.Unlock()
	if opened != nil {
		return opened.Write(data)
	}
	opened, err := f.open(0)
	if err != nil {
		return 0, err
	}
	n, err := opened.Write(data)
	return n, errors.Join(err, f.release(opened))
}

func (f *file) open(flags int) (*os.File, error) {
	f.set.mu.Lock()
	closed := f.set.closed
	f.set.mu.Unlock()
	if closed {
		return nil, os.ErrClosed
	}
	return openToAppend(f.path, flags)
}

// release keeps a descriptor for the next write if there is room, and otherwise closes it.
// That of a FIFO is always kept, since its reader would take the close for the end of the output.
func (f *file) release(opened *os.File) error {
	f.set.mu.Lock()
	hasRoom := len(f.set.open) < f.set.room && (f.use != copying || f.set.started)
	keep := f.set.open[f] == nil && !f.set.closed && (f.isFIFO || hasRoom)
	if keep {
		f.set.open[f] = opened
	}
	f.set.mu.Unlock()
	if keep {
		return nil
	}
	return opened.Close()
}

// openToAppend makes any missing directories. It always appends, since two paths may lead to one file.
func openToAppend(path string, flags int) (*os.File, error) {
	flags |= os.O_WRONLY | os.O_CREATE | os.O_APPEND
	opened, err := os.OpenFile(path, flags, 0o666)
	if !errors.Is(err, fs.ErrNotExist) {
		return opened, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	return os.OpenFile(path, flags, 0o666)
}
