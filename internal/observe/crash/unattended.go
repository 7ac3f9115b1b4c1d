package crash

import (
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gorun/internal/phrase"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/procfs"
	"gorun/internal/sys/reexec"
)

// These variables tell libgorun.so that no agent will read a record, and what to run instead.
const (
	reporterVariable = "GORUN_CRASH_REPORTER"
	nameVariable     = "GORUN_CRASH_NAME"
	keyVariable      = "GORUN_CRASH_KEY"
)

// Unattended returns env with the variables that make a rank report its own crash. name is such as "rank 3 on n2"; key
// is the same for the ranks of one launch on a node.
func Unattended(env []string, name, key string) []string {
	self, _ := os.Executable() // without it, the rank reports nothing
	return environ.Set(environ.Unset(env, recordVariable),
		reporterVariable+"="+self, nameVariable+"="+name, keyVariable+"="+environ.Digest(key))
}

// preload/reporter.c runs this role while the crashed process waits. The record is its standard input, and the
// process's standard error is its standard output.
var _ = reexec.Define("crash", func([]string) error {
	if r := parseRecord(os.Stdin); r != nil {
		r.report(os.Getenv(nameVariable), os.Getenv(keyVariable))
	}
	return nil
})

// report prints what an agent and the coordinator would have said of the crash. If another rank of the node is doing
// so, it only waits, because this rank's death could end the step before that report is out.
func (r *record) report(name, key string) {
	// A name in the abstract socket namespace is a lock that needs no file, and that ends with its process.
	lock := &unix.SockaddrUnix{Name: "@gorun/crash/" + key}
	socket, _ := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0) // without one, every rank reports
	ancestors := ancestorsInRank(r.pid, name, key)
	if !r.deservesReport(ancestors) || unix.Bind(socket, lock) == unix.EADDRINUSE {
		for unix.Connect(socket, lock) == nil { // the library limits the time
			time.Sleep(20 * time.Millisecond)
		}
		return
	}

	headline, to := name+" was killed by "+phrase.Signal(r.fatal), os.Stdout
	if len(ancestors) > 0 {
		headline, to = name+" has crashed", errorsOf(ancestors[len(ancestors)-1])
	}
	c := newCore(r.pid, r.directory, r.coreLimit)
	c.pending = true
	lines := slices.Concat([]string{"gorun: " + headline}, r.describe(), []string{c.describe()})
	if len(r.frames) > 0 {
		lines = append(lines, r.stack()...)
	}
	_, _ = io.WriteString(to, strings.Join(lines, "\n    ")+"\n") // there is nobody else to tell
}

// deservesReport guesses whether an agent would have blamed the crash, which it does only once the rank has failed. An
// MPI library aborts when it has lost a peer. A program that starts a copy of itself, as a death test or a pool of
// workers does, may well go on without it.
func (r *record) deservesReport(ancestors []int) bool {
	if r.signal == unix.SIGABRT && r.inCommunication() {
		return false
	}
	return !slices.ContainsFunc(ancestors, func(pid int) bool {
		program, _ := os.Readlink(procfs.Path(pid, "exe"))
		return program == r.program
	})
}

// ancestorsInRank lists a process's parent, that one's parent, and so on up to the rank's first process.
func ancestorsInRank(pid int, name, key string) (ancestors []int) {
	for {
		stat, _ := procfs.ProcessStat(pid)
		pid = stat.Parent
		env := procfs.Environ(pid)
		if pid == 0 || environ.Get(env, nameVariable) != name || environ.Get(env, keyVariable) != key {
			return ancestors
		}
		ancestors = append(ancestors, pid)
	}
}

// errorsOf returns the standard error of the rank's first process, or else that of the crashed one, which its parent
// may be reading or throwing away.
func errorsOf(first int) *os.File {
	file, err := os.OpenFile(procfs.Path(first, "fd/2"), os.O_WRONLY|os.O_APPEND|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return os.Stdout
	}
	theirs, _ := file.Stat()
	if own, err := os.Stdout.Stat(); err == nil && os.SameFile(own, theirs) {
		return os.Stdout // it shares the file's offset with the rank's other processes
	}
	return file
}
