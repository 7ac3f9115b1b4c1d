package procfs

import (
	"fmt"
	"strings"
	"time"

	"gorun/placement/cpuset"
)

// IdleTimes returns how long each CPU has had nothing to run since the machine started.
func IdleTimes() map[cpuset.CPU]time.Duration {
	times := map[cpuset.CPU]time.Duration{}
	for line := range strings.Lines(Text("/proc/stat")) {
		var cpu cpuset.CPU
		var other, idle, waiting int64
		_, err := fmt.Sscanf(line, "cpu%d %d %d %d %d %d", &cpu, &other, &other, &other, &idle, &waiting)
		if err == nil && !strings.HasPrefix(line, "cpu ") { // the line "cpu" has the sums over all CPUs
			times[cpu] = time.Duration(idle+waiting) * Tick
		}
	}
	return times
}
