package hwloc

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"gorun/internal/sys/reexec"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// libhwloc trusts its input, and a damaged topology can crash it, or make it run or grow without end. So a topology
// that a user wrote is read by a child process, under the kernel's limits on time and memory.
var reader = reexec.Define("topology", serve)

const (
	maxMemoryBytes = 176 << 20
	maxStackBytes  = 8 << 20
	// replyFD carries the child's reply. Standard output cannot, since an embedding program's init functions may write
	// to it.
	replyFD = 3
)

// A format is a way to write a topology down.
type format string

const (
	xmlFormat       format = "xml"
	syntheticFormat format = "synthetic"
)

// A reply holds a topology, or else the reason why there is none.
type reply struct {
	Topology *placement.Topology
	Cgroup   cpuset.CPUs
	Refusal  string
}

var (
	errMemory  = fmt.Errorf("reading it takes memory past the limit of %d MiB", maxMemoryBytes>>20)
	errCPUTime = errors.New("reading it takes CPU time past the limit")
)

// copyToMemory copies source into a file that has no name, and so can never be left behind.
func copyToMemory(source io.Reader) (file *os.File, size int64, err error) {
	fd, err := unix.MemfdCreate("topology", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, 0, os.NewSyscallError("memfd_create", err)
	}
	file = os.NewFile(uintptr(fd), "topology")
	// Hiding the file's ReadFrom method makes an error in reading name the source, and not the copy.
	if size, err = io.Copy(struct{ io.Writer }{file}, source); err != nil {
		file.Close()
		return nil, 0, err
	}
	return file, size, nil
}

// readInChild has a child process read a topology from input. The child's limit is on CPU time and not on elapsed time,
// so that a busy machine accepts the same topologies as an idle one.
func readInChild(f format, input *os.File, cpuSeconds int) (*placement.Topology, cpuset.CPUs, error) {
	replies, replyEnd, err := os.Pipe()
	if err != nil {
		return nil, cpuset.CPUs{}, err
	}
	defer replies.Close()
	child := reader.Command(string(f), strconv.Itoa(cpuSeconds))
	child.Stdin, child.ExtraFiles = input, []*os.File{replyEnd}
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	runtime.LockOSThread() // Pdeathsig follows the thread that started the child
	defer runtime.UnlockOSThread()
	err = child.Start()
	replyEnd.Close()
	if err != nil {
		return nil, cpuset.CPUs{}, fmt.Errorf("cannot start the process that reads it: %w", err)
	}
	var r reply
	unanswered := gob.NewDecoder(replies).Decode(&r)
	replies.Close()
	_ = child.Wait() // a complete reply is valid however the child ended
	switch {
	case unanswered != nil && wasKilled(child.ProcessState):
		err = fmt.Errorf("%w of %d s", errCPUTime, cpuSeconds)
	case unanswered != nil:
		err = fmt.Errorf("libhwloc crashed on it: it is damaged, or takes memory past the limit of %d MiB",
			maxMemoryBytes>>20)
	case r.Refusal != "":
		err = errors.New(r.Refusal)
	}
	if err != nil {
		return nil, cpuset.CPUs{}, err
	}
	return r.Topology, r.Cgroup, nil
}

// wasKilled reports whether a process ended as the kernel ends one that is out of CPU time.
func wasKilled(state *os.ProcessState) bool {
	if state == nil {
		return false
	}
	status, ok := state.Sys().(syscall.WaitStatus)
	return ok && status.Signal() == syscall.SIGKILL
}

// serve is the main function of the child. Its arguments are the format, and its limit in seconds of CPU time.
func serve(args []string) error {
	if len(args) != 2 {
		return errors.New("the topology reader takes a format and a time")
	}
	var r reply
	err := limitSelf(args[1])
	if err == nil && format(args[0]) == xmlFormat {
		r.Topology, r.Cgroup, err = loadXML(inputPath)
	} else if err == nil {
		r.Topology, err = loadSynthetic(inputPath)
	}
	if err != nil {
		r = reply{Refusal: err.Error()}
	}
	return gob.NewEncoder(os.NewFile(replyFD, "reply")).Encode(r)
}

// inputPath names the child's standard input. Opening it reads that file from the start.
const inputPath = "/proc/self/fd/0"

func limitSelf(cpuSeconds string) error {
	seconds, err := strconv.ParseUint(cpuSeconds, 10, 32)
	if err != nil {
		return err
	}
	mapped, err := dataBytes()
	if err != nil {
		return err
	}
	return errors.Join(
		lower(unix.RLIMIT_CORE, 0), lower(unix.RLIMIT_CPU, seconds),
		lower(unix.RLIMIT_STACK, maxStackBytes), lower(unix.RLIMIT_DATA, mapped+maxMemoryBytes),
	)
}

// dataBytes returns how much memory already counts towards RLIMIT_DATA. Go's runtime has mapped most of it without ever
// touching it.
func dataBytes() (uint64, error) {
	const dataField = 5
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0, err
	}
	fields := strings.Fields(string(statm))
	if len(fields) <= dataField {
		return 0, fmt.Errorf("/proc/self/statm holds only %q", statm)
	}
	pages, err := strconv.ParseUint(fields[dataField], 10, 64)
	return pages * uint64(os.Getpagesize()), err
}

// lower sets both the soft and the hard limit of a resource to most, or to the hard limit if that is lower already.
func lower(resource int, most uint64) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(resource, &limit); err != nil {
		return os.NewSyscallError("getrlimit", err)
	}
	most = min(most, limit.Max)
	return os.NewSyscallError("setrlimit", unix.Setrlimit(resource, &unix.Rlimit{Cur: most, Max: most}))
}
