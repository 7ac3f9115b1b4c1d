package descriptor

import (
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// Inherited lists, in order, the descriptors beyond the standard three that this process was started with. It tells
// them by their not being close-on-exec, which all of Go's are, so call it before a C library opens any.
func Inherited() (fds []int) {
	dir, err := os.Open("/proc/self/fd")
	if err != nil {
		return nil // without /proc, no job can start
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		fd, _ := strconv.Atoi(name)
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > 2 && err == nil && flags == 0 {
			fds = append(fds, fd)
		}
	}
	slices.Sort(fds)
	return fds
}
