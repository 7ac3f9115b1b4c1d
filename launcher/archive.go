package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"gorun/internal/protocol"
	"gorun/internal/rank/outfile"
	"gorun/placement"
)

// An archive keeps each rank's output in files of its own, named as Open MPI 4 names them.
// A nil one keeps nothing.
type archive struct {
	dir    string
	digits int

	mu sync.Mutex
	// open holds the files that were first written to. A job can have more ranks than a process has descriptors.
	open map[string]*os.File
	room int
}

// creators is how many ranks' files are made at a time. On a network's file system, each takes a round trip.
const creators = 32

// newArchive empties or makes every file, so that a directory that will not do is known at once.
func newArchive(dir string, ranks int) (*archive, error) {
	if dir == "" {
		return nil, nil
	}
	a := &archive{dir: dir, digits: len(strconv.Itoa(ranks)), open: map[string]*os.File{}}
	var failures [creators]error
	var done sync.WaitGroup
	for i := range failures {
		done.Go(func() {
			for rank := i; rank < ranks && failures[i] == nil; rank += creators {
				failures[i] = a.create(placement.RankID(rank))
			}
		})
	}
	done.Wait()
	if err := cmp.Or(failures[:]...); err != nil {
		return nil, fmt.Errorf("cannot make the files for the ranks' output: %w", err)
	}
	return a, nil
}

func (a *archive) path(rank placement.RankID, stream protocol.Stream) string {
	name := [...]string{protocol.Stdout: "stdout", protocol.Stderr: "stderr"}[stream]
	return filepath.Join(a.dir, "1", fmt.Sprintf("rank.%0*d", a.digits, rank), name)
}

func (a *archive) create(rank placement.RankID) error {
	if a == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(a.path(rank, protocol.Stdout)), 0o777); err != nil {
		return err
	}
	for _, stream := range []protocol.Stream{protocol.Stdout, protocol.Stderr} {
		// A FIFO without a reader is an error, since nothing could interrupt the wait.
		file, err := os.OpenFile(a.path(rank, stream), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NONBLOCK, 0o666)
		if err != nil {
			return err
		}
		file.Close()
	}
	return nil
}

func (a *archive) keep(piece protocol.Output) error {
	if a == nil {
		return nil
	}
	file, staysOpen, err := a.file(a.path(piece.Rank, piece.Stream))
	if err != nil {
		return err
	}
	if _, err = file.Write(piece.Data); staysOpen {
		return err
	}
	return errors.Join(err, file.Close())
}

// keepFilesOpen is for when all ranks have started. Until then, their pipes may need every descriptor.
func (a *archive) keepFilesOpen() {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.room = outfile.MostOpen()
}

// file does not hold the lock while it opens one, so that the nodes' output is written in parallel.
func (a *archive) file(path string) (file *os.File, staysOpen bool, err error) {
	a.mu.Lock()
	file = a.open[path]
	a.mu.Unlock()
	if file != nil {
		return file, true, nil
	}
	if file, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0); err != nil {
		return nil, false, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if staysOpen = len(a.open) < a.room && a.open[path] == nil; staysOpen {
		a.open[path] = file
	}
	return file, staysOpen, nil
}

// close reports the errors that a network's file system keeps until then.
func (a *archive) close() (err error) {
	if a == nil {
		return nil
	}
	a.mu.Lock()
	open := a.open
	a.open, a.room = nil, 0
	a.mu.Unlock()
	for _, file := range open {
		err = errors.Join(err, file.Close())
	}
	return err
}
