// Package userdir gives one user's processes on a node directories that no other user can open, and so none can lock. A
// directory exists only while it is in use.
package userdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// A Name is the start of a directory's path, to which the user's id is added.
type Name string

// /dev/shm is the one place on a node that all processes can name, and that is the node's own. Under a scheduler,
// XDG_RUNTIME_DIR is often the login node's, and TMPDIR can differ from rank to rank.
const (
	Jobs   Name = "/dev/shm/gorun-jobs"
	Leases Name = "/dev/shm/gorun-leases"
	Ranks  Name = "/dev/shm/gorun-ranks"
)

// mostPaths bounds how many paths are tried for a directory. Several may be needed, since any user can take a path
// first.
const mostPaths = 100

// A Dir is an open directory. Another process may remove it unless it is locked.
type Dir struct{ *os.File }

var errForeign = errors.New("not this user's private directory")

// ErrTaken says that something else has every path that a directory could have.
var ErrTaken = errors.New("are taken")

// Find opens the directory if there is one.
func (n Name) Find() (Dir, error) { return n.firstOwn(openPrivate) }

// Make opens the directory, and makes it if need be.
func (n Name) Make() (Dir, error) { return n.firstOwn(makePrivate) }

func (n Name) firstOwn(open func(path string) (Dir, error)) (Dir, error) {
	first := fmt.Sprintf("%s-%d", n, os.Geteuid())
	dir, err := open(first)
	for i := 1; i < mostPaths && errors.Is(err, errForeign); i++ {
		dir, err = open(fmt.Sprintf("%s.%d", first, i))
	}
	if errors.Is(err, errForeign) {
		return Dir{}, fmt.Errorf("%s and the %d names after it %w", first, mostPaths-1, ErrTaken)
	}
	return dir, err
}

func makePrivate(path string) (Dir, error) {
	for range mostPaths {
		if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return Dir{}, err
		}
		if dir, err := openPrivate(path); !errors.Is(err, fs.ErrNotExist) {
			return dir, err
		}
	}
	return Dir{}, fmt.Errorf("%s is %w", path, errForeign)
}

func openPrivate(path string) (Dir, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	switch {
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ELOOP):
	case err != nil:
		return Dir{}, err
	default:
		if info, err := file.Stat(); err == nil && IsPrivate(info) {
			return Dir{file}, nil
		}
		file.Close()
	}
	return Dir{}, fmt.Errorf("%s is %w", path, errForeign)
}

// IsOwn reports whether a file is this user's.
func IsOwn(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

// IsPrivate reports whether a file is this user's, and closed to all others.
func IsPrivate(info fs.FileInfo) bool { return IsOwn(info) && info.Mode()&0o077 == 0 }

// MakeLocked is like Make, and also locks the directory until it is closed.
func (n Name) MakeLocked(deadline time.Time) (Dir, error) { return locked(n.Make, deadline) }

// FindLocked is like Find, and also locks the directory until it is closed.
func (n Name) FindLocked(deadline time.Time) (Dir, error) { return locked(n.Find, deadline) }

func locked(open func() (Dir, error), deadline time.Time) (Dir, error) {
	for {
		dir, err := open()
		if err != nil {
			return Dir{}, err
		}
		if err := dir.lock(deadline); err != nil {
			return Dir{}, errors.Join(err, dir.Close())
		}
		if !dir.Removed() {
			return dir, nil
		}
		dir.Close()
	}
}

// lock locks the directory. It gives up at the deadline, since the lock's holder could be a stopped process.
func (d Dir) lock(deadline time.Time) error {
	raw, err := d.SyscallConn()
	if err != nil {
		return err
	}
	locked := make(chan error, 1)
	go func() {
		_ = raw.Control(func(fd uintptr) { locked <- syscall.Flock(int(fd), syscall.LOCK_EX) })
	}()
	select {
	case err := <-locked:
		return err
	case <-time.After(time.Until(deadline)):
		return fmt.Errorf("%s stays locked", d.Name())
	}
}

// Removed reports whether the directory has been removed since it was opened.
func (d Dir) Removed() bool {
	opened, err := d.Stat()
	named, missing := os.Lstat(d.Name())
	return err == nil && (errors.Is(missing, fs.ErrNotExist) || missing == nil && !os.SameFile(opened, named))
}

// Path returns a path to an entry that goes through the open descriptor, and so leads into the very directory that was
// checked.
func (d Dir) Path(name string) string { return fmt.Sprintf("/proc/self/fd/%d/%s", d.Fd(), name) }

// RemoveIfEmpty removes the directory unless it has entries. Whoever removes the last entry must call it again.
func (d Dir) RemoveIfEmpty() { _ = syscall.Rmdir(d.Name()) }
