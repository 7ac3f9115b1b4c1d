package kept

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"

	"gorun/internal/sys/procfs"
	"gorun/placement/cpuset"
)

// A state describes everything that can make one discovery differ from another.
type state struct {
	description string
	online      cpuset.CPUs
}

const (
	bootFile   = "proc/sys/kernel/random/boot_id"
	onlineFile = "sys/devices/system/cpu/online" // this also changes when SMT is switched on or off

	cacheDir          = "sys/devices/system/cpu/cpu0/cache/index0"
	nodesWithCPUsFile = "sys/devices/system/node/has_cpu"
)

// optionalFiles are missing from some kernels.
var optionalFiles = []string{
	"sys/devices/system/node/online",
	"sys/devices/system/node/has_memory",
	// Frequencies tell efficiency cores apart. They change with the driver, and when turbo is switched.
	"sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq",
}

func (s store) state() (state, error) {
	if !showsTheKernelsOwn(s.read("proc/self/mountinfo")) {
		return state{}, errors.New("/sys is not as the kernel made it")
	}
	boot := s.read(bootFile)
	online, err := cpuset.Parse[cpuset.CPU](s.read(onlineFile))
	if err != nil || online.Empty() || boot == "" {
		return state{}, errors.New("the boot or the online CPUs are unknown")
	}
	facts := []string{boot, online.String()}
	for _, name := range optionalFiles {
		facts = append(facts, s.read(name))
	}
	// Another build of gorun or libhwloc may read the machine, or the cache file, in another way.
	for _, program := range s.programs {
		if program == "" {
			continue
		}
		var file syscall.Stat_t
		if err := syscall.Stat(program, &file); err != nil {
			return state{}, fmt.Errorf("%s: %w", program, err)
		}
		facts = append(facts, fmt.Sprint(file.Dev, file.Ino, file.Size, file.Ctim.Nano()))
	}
	return state{description: strings.Join(facts, "\n") + "\n", online: online}, nil
}

// read returns a file's text, or "" for a missing file, whose absence is then a part of the state.
func (s store) read(name string) string {
	return strings.TrimSpace(procfs.Text(filepath.Join(s.root, name)))
}

// showsTheKernelsOwn reports whether sysfs is mounted at /sys, with no other mount over its CPUs and NUMA nodes. A
// container that hides or rewrites those may share /dev/shm with the host, and neither must get the other's topology.
func showsTheKernelsOwn(mounts string) (own bool) {
	for _, m := range procfs.Mounts(mounts, " /sys") {
		switch {
		case m.Mountpoint == "/sys":
			own = m.Root == "/" && m.FSType == "sysfs"
		case strings.HasSuffix(m.Mountpoint, "/thermal_throttle"): // Docker hides these, which discovery does not read
		case m.Mountpoint == "/sys/devices", strings.HasPrefix(m.Mountpoint, "/sys/devices/system"):
			return false
		}
	}
	return own
}
