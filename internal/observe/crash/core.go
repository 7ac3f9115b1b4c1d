package crash

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gorun/internal/sys/procfs"
)

// A core is the file that a process may have left.
type core struct {
	// pattern and addsPID are the kernel's settings, which core(5) describes.
	pattern string
	addsPID bool

	pid       int
	directory string
	limit     uint64
	since     time.Time
	// written and notWritten are both false unless the process was the agent's own child, because the kernel tells only
	// the parent whether it wrote a core.
	written, notWritten bool
	// pending is set if the process has yet to die.
	pending bool
}

func dumpsCore(sig syscall.Signal) bool {
	return slices.Contains([]syscall.Signal{
		unix.SIGABRT, unix.SIGBUS, unix.SIGFPE, unix.SIGILL, unix.SIGQUIT, unix.SIGSEGV, unix.SIGSYS, unix.SIGTRAP,
		unix.SIGXCPU, unix.SIGXFSZ,
	}, sig)
}

func newCore(pid int, directory string, limit uint64) core {
	return core{
		pattern: kernelSetting("core_pattern"), addsPID: kernelSetting("core_uses_pid") == "1",
		pid: pid, directory: directory, limit: limit,
	}
}

// coreOf describes the core of the process in the record or, if the record is nil, of the rank's first process.
func (e *examiner) coreOf(d death, r *record) core {
	var inherited unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_CORE, &inherited) // cannot fail
	c := newCore(d.pid, d.directory, inherited.Cur)
	if r != nil {
		c.pid, c.directory, c.limit = r.pid, r.directory, r.coreLimit
	}
	c.since = e.begun.Add(-time.Second) // files' times are coarse
	if c.pid == d.pid {
		c.written, c.notWritten = d.status.CoreDump(), !d.status.CoreDump()
	}
	return c
}

func kernelSetting(name string) string {
	text := procfs.Text("/proc/sys/kernel/" + name) // a container may hide it
	return strings.TrimSuffix(text, "\n")
}

func (c core) describe() string {
	if !c.notWritten && strings.IndexAny(c.pattern, "|@") == 0 {
		return c.describeCollector()
	}
	if !c.written && c.limit == 0 {
		return "no core was written: `ulimit -c` is 0"
	}
	where := "the kernel's core_pattern is " + strconv.Quote(c.pattern) + ", from " + plain(c.directory)
	if c.pending {
		return "a core should follow: " + where
	}
	if path := c.find(); path != "" && !c.notWritten {
		return "a core was written to " + plain(path)
	}
	if c.written {
		return "a core was written: " + where
	}
	return "no core was written: " + where
}

// describeCollector describes a core whose pattern names a program or a socket, which decides what becomes of the core.
func (c core) describeCollector() string {
	collector, _, _ := strings.Cut(strings.TrimLeft(c.pattern, "|@ "), " ")
	line := "the kernel hands cores to " + plain(collector)
	if c.limit == 0 {
		return line + ", which may keep none while `ulimit -c` is 0"
	}
	if strings.Contains(collector, "systemd") {
		return line + ": try `coredumpctl info " + strconv.Itoa(c.pid) + "`"
	}
	return line
}

// find returns the newest file that fits the pattern and was written since the job started. Any text fits the pattern's
// fields other than the pid.
func (c core) find() (newest string) {
	quote := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace
	pattern := c.pattern
	if c.addsPID && !strings.Contains(pattern, "%p") {
		pattern += ".%p"
	}
	glob := regexp.MustCompile(`%.?`).ReplaceAllStringFunc(quote(pattern), func(field string) string {
		switch field {
		case "%p":
			return strconv.Itoa(c.pid)
		case "%%":
			return "%"
		}
		return "*"
	})
	if !filepath.IsAbs(glob) {
		glob = filepath.Join(quote(c.directory), glob)
	}
	paths, _ := filepath.Glob(glob) // a bad pattern finds nothing
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.ModTime().After(c.since) {
			newest, c.since = path, info.ModTime()
		}
	}
	return newest
}
