package unwind

import (
	"os"
	"path/filepath"

	"gorun/internal/rank/preload"
	"gorun/internal/sys/procfs"
)

// viewOf returns the variables that make elfutils see the files that a process sees. Outside a container it needs none.
func viewOf(pid int) []string {
	ours, _ := os.Readlink("/proc/self/ns/mnt")
	theirs, _ := os.Readlink(procfs.Path(pid, "ns/mnt"))
	library, err := preload.Library()
	if ours == theirs || err != nil {
		return nil
	}
	redirector := filepath.Join(filepath.Dir(library), "libgorun-root.so")
	return []string{"LD_PRELOAD=" + redirector, "GORUN_ROOT=" + procfs.Path(pid, "root")}
}
