package cleanup

import (
	"bufio"
	"errors"
	"io"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"gorun/internal/node/lease"
	"gorun/internal/sys/procfs"
	"gorun/internal/sys/userdir"
)

// sweep is what the clean-up process does once wait.c has seen the agent die. Its arguments are the job's id, the time
// of the job's start, and the path of the job's record.
func sweep(args []string) error {
	signal.Ignore() // Go's runtime has put its handlers back
	if len(args) != 3 {
		return errors.New("the clean-up process takes three arguments")
	}
	started, _ := strconv.ParseInt(args[1], 10, 64)
	left := readNotes(os.NewFile(3, "notes"))
	killAll(left.sessions, MarkVariable+"="+args[0])
	left.removeFiles(time.Unix(started, 0))
	removeRecord(args[2])
	return nil
}

// leftovers are what a job's notes list.
type leftovers struct {
	sessions        map[string]bool
	paths, patterns []string
}

func readNotes(file *os.File) leftovers {
	left := leftovers{sessions: map[string]bool{}}
	for notes := bufio.NewReader(io.NewSectionReader(file, 0, math.MaxInt64)); ; {
		note, err := notes.ReadString(0)
		if err != nil || len(note) < 2 {
			return left
		}
		switch text := note[1 : len(note)-1]; note[0] {
		case noteSession:
			left.sessions[text] = true
		case noteEnded:
			delete(left.sessions, text)
		case notePath:
			left.paths = append(left.paths, text)
		case notePattern:
			left.patterns = append(left.patterns, text)
		}
	}
}

func (left leftovers) removeFiles(jobStart time.Time) {
	paths := left.paths
	for _, pattern := range left.patterns {
		matches, _ := filepath.Glob(pattern)
		paths = append(paths, matches...)
	}
	for _, path := range paths {
		// Another user may have taken the name since.
		if info, err := os.Lstat(path); err == nil && userdir.IsOwn(info) {
			_ = os.RemoveAll(path) // nobody is left to tell
		}
	}
	RemoveLibompMarkers(jobStart)
	lease.RemoveUnused()
	const lockTimeout = 5 * time.Second
	userdir.Ranks.RemoveDeadSockets(time.Now().Add(lockTimeout))
}

// killAll kills the processes that are in the sessions or have the mark. It goes on until it finds none, since a
// process can fork while the list is being read.
func killAll(sessions map[string]bool, mark string) {
	const pause, timeout = 10 * time.Millisecond, 10 * time.Second
	deadline := time.Now().Add(timeout)
	for found := true; found && time.Now().Before(deadline); time.Sleep(pause) {
		found = false
		for _, pid := range procfs.Processes() {
			session, _ := unix.Getsid(pid)
			if sessions[strconv.Itoa(session)] || slices.Contains(procfs.Environ(pid), mark) {
				err := unix.Kill(pid, unix.SIGKILL)
				found = found || err == nil && !isZombie(pid)
			}
		}
	}
}

func isZombie(pid int) bool {
	_, err := os.Readlink(procfs.Path(pid, "exe"))
	return os.IsNotExist(err)
}
