package lease

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"gorun/internal/sys/userdir"
)

// A directory is the directory on which the locks are taken. No other user may be able to open it, since anyone who can
// could hold up every launch with a lock, or make up leases.
type directory struct {
	userdir.Dir
	// made says that gorun made the directory, which is therefore to be removed when the last lease ends.
	made bool
}

func openDirectory() (*directory, error) {
	// Under slurmd, XDG_RUNTIME_DIR is left over from some login, and its directory comes and goes with the user's
	// sessions.
	underSlurmd := os.Getenv("SLURMD_NODENAME") != "" && os.Getenv("SLURM_JOB_UID") != ""
	if path := os.Getenv("XDG_RUNTIME_DIR"); !underSlurmd && isPrivate(path) {
		if file, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0); err == nil {
			return &directory{Dir: userdir.Dir{File: file}}, nil
		}
	}
	dir, err := userdir.Leases.Make()
	if err != nil {
		return nil, err
	}
	return &directory{Dir: dir, made: true}, nil
}

// isPrivate reports whether a directory, or one above it, keeps other users out.
func isPrivate(path string) bool {
	path, err := filepath.EvalSymlinks(path)
	for ; err == nil && filepath.IsAbs(path) && path != "/"; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && userdir.IsPrivate(info) {
			return true
		}
	}
	return false
}

// lock locks the whole directory, which keeps simultaneous launches from trying for the same CPUs. It goes on without
// the lock if the process that holds it is stopped, and returns an error after a few seconds of waiting.
func (d *directory) lock() error {
	const timeout, triesPerLook = 5 * time.Second, 100
	deadline := time.Now().Add(timeout)
	for tries := 1; ; tries++ {
		err := unix.Flock(int(d.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		switch {
		case err == nil:
			return nil
		case !errors.Is(err, unix.EWOULDBLOCK):
			return fmt.Errorf("cannot lock %s: %w", d.Name(), err)
		case tries%triesPerLook == 0 && d.lockedByStopped():
			return nil
		case time.Now().After(deadline):
			return fmt.Errorf("another process has kept %s locked for %v", d.Name(), timeout)
		}
		time.Sleep(time.Millisecond)
	}
}

func (d *directory) unlock() { _ = unix.Flock(int(d.Fd()), unix.LOCK_UN) }

// scan visits other processes' locks in a range of bytes, for as long as visit returns true. The kernel names an
// arbitrary one of the locks in a range, so scan then searches on both sides of that lock.
func (d *directory) scan(start, end int64, visit func(first, past int64) bool) (finished bool) {
	found := unix.Flock_t{Type: unix.F_WRLCK, Start: start, Len: end - start}
	if start >= end || unix.FcntlFlock(d.Fd(), unix.F_OFD_GETLK, &found) != nil || found.Type == unix.F_UNLCK {
		return true
	}
	past := cmp.Or(found.Len, end-found.Start) + found.Start
	return visit(found.Start, past) && d.scan(start, found.Start, visit) && d.scan(past, end, visit)
}

func (d *directory) anyLocked(start, end int64) bool {
	return !d.scan(start, end, func(_, _ int64) bool { return false })
}

// close ends this process's leases.
func (d *directory) close() {
	defer d.Close()
	// The locks are released now, since closing the file would come too late for a job that is waiting, and for another
	// process that is checking whether it is the last to use the directory.
	_ = unix.FcntlFlock(d.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
	if !d.made || d.lock() != nil {
		return
	}
	defer d.unlock()
	other := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(d.Fd(), unix.F_OFD_GETLK, &other) == nil && other.Type == unix.F_UNLCK && !d.Removed() {
		d.RemoveIfEmpty()
	}
}

// RemoveUnused removes the directory that a killed job made for its lease, unless other jobs use it.
func RemoveUnused() {
	if dir, err := userdir.Leases.Find(); err == nil {
		(&directory{Dir: dir, made: true}).close()
	}
}
