package process

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"gorun/internal/sys/procfs"
)

// SetUpLike reports whether this process has the same settings as an ancestor, among those that commands such as nice,
// ionice, chrt, setarch, setpriv, unshare and systemd-run change, and that only descendants inherit.
func SetUpLike(ancestor int) bool {
	// Only a process that may trace another can read its personality, so the ancestor's is taken to be the default.
	personality := strings.Trim(procfs.Text("/proc/self/personality"), "0\n")
	return personality == "" && setup(os.Getpid()) == setup(ancestor)
}

// rights matches the lines of a process's status that are inherited.
var rights = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^(Uid|Gid|Groups|NoNewPrivs|Seccomp|THP_enabled):.*`)
})

func setup(pid int) string {
	const ofProcess = 1 // IOPRIO_WHO_PROCESS
	ioPriority, _, _ := unix.Syscall(unix.SYS_IOPRIO_GET, ofProcess, uintptr(pid), 0)
	parts := []any{ioPriority}
	if attributes, err := unix.SchedGetAttr(pid, 0); err == nil {
		parts = append(parts, attributes.Policy, attributes.Nice, attributes.Priority)
	}
	for _, name := range []string{"oom_score_adj", "coredump_filter", "cgroup"} {
		parts = append(parts, procfs.Text(procfs.Path(pid, name)))
	}
	for _, name := range []string{"ns/net", "ns/ipc", "ns/uts", "ns/user"} {
		namespace, _ := os.Readlink(procfs.Path(pid, name))
		parts = append(parts, namespace)
	}
	return fmt.Sprintln(parts, rights().FindAllString(procfs.Text(procfs.Path(pid, "status")), -1))
}
