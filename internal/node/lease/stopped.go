package lease

import (
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gorun/internal/sys/procfs"
)

// isStopped reports whether a signal or a debugger has stopped a process. A process that /proc does not show counts as
// running.
func isStopped(pid int) bool {
	stat, _ := procfs.ProcessStat(pid)
	return stat.State == 'T' || stat.State == 't'
}

// lockedByStopped reports whether the process that has the whole directory locked is stopped.
func (d *directory) lockedByStopped() bool {
	var stat unix.Stat_t
	if unix.Fstat(int(d.Fd()), &stat) != nil {
		return false
	}
	locks := procfs.Text("/proc/locks") // if this cannot be read, the caller waits until its timeout
	for line := range strings.Lines(locks) {
		// A line is like "1: FLOCK ADVISORY WRITE pid major:minor:inode 0 EOF".
		fields := strings.Fields(line)
		if len(fields) > 5 && fields[1] == "FLOCK" && strings.HasSuffix(fields[5], fmt.Sprint(":", stat.Ino)) {
			if pid, err := strconv.Atoi(fields[4]); err == nil && isStopped(pid) {
				return true
			}
		}
	}
	return false
}
