package cleanup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gorun/internal/sys/environ"
	"gorun/internal/sys/userdir"
)

// A scheduler can kill the agent and the clean-up process at once. For that case the notes of a job's files are
// also in a record: a file in the user's own directory, which stays locked while either process lives. So a launch
// finds what dead jobs have left without listing TMPDIR, which may be large, slow, or shared with other nodes.

// recordPrefix tells apart the records of hosts that share /dev/shm, such as containers. The paths in one host's record
// may mean other files on another.
func recordPrefix() string {
	host, _ := os.Hostname() // hosts that have no name share a prefix
	return environ.Digest(host) + "-"
}

// newRecord returns a locked record and its path.
func newRecord(id string, started time.Time) (record *os.File, path string, err error) {
	name := fmt.Sprintf("%s%d-%s", recordPrefix(), started.Unix(), id)
	for {
		dir, err := userdir.Jobs.Make()
		if err != nil {
			return nil, "", err
		}
		record, err = createLocked(dir, name)
		again := err != nil && dir.Removed()
		dir.Close()
		if !again {
			return record, filepath.Join(dir.Name(), name), err
		}
	}
}

// createLocked gives the file its name last, so that nobody sees it without its lock.
func createLocked(dir userdir.Dir, name string) (*os.File, error) {
	file, err := os.OpenFile(dir.Path("."), os.O_WRONLY|unix.O_TMPFILE, 0o600)
	if err != nil {
		return nil, err
	}
	unnamed := fmt.Sprint("/proc/self/fd/", file.Fd())
	if err = unix.Flock(int(file.Fd()), unix.LOCK_EX); err == nil {
		err = unix.Linkat(unix.AT_FDCWD, unnamed, int(dir.Fd()), name, unix.AT_SYMLINK_FOLLOW)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// removeRecord removes a record, and its directory too if no other record is left there.
func removeRecord(path string) {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		_ = unix.Rmdir(filepath.Dir(path))
	}
}

// RemoveAbandoned removes the files of the user's jobs on this node that were killed with their clean-up process.
func RemoveAbandoned() {
	dir, err := userdir.Jobs.Find()
	if err != nil {
		return
	}
	defer dir.Close()
	prefix := recordPrefix()
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		var started int64
		if rest, here := strings.CutPrefix(name, prefix); here {
			_, _ = fmt.Sscanf(rest, "%d-", &started)
			removeIfAbandoned(dir, name, time.Unix(started, 0))
		}
	}
}

func removeIfAbandoned(dir userdir.Dir, name string, started time.Time) {
	record, err := os.Open(dir.Path(name))
	if err != nil {
		return
	}
	defer record.Close()
	if unix.Flock(int(record.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
		readNotes(record).removeFiles(started)
		removeRecord(filepath.Join(dir.Name(), name))
	}
}
