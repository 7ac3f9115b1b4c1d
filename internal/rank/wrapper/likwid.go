package wrapper

import (
	"fmt"
	"strings"

	"gorun/internal/lazy"
	"gorun/internal/sys/environ"
	"gorun/placement/cpuset"
)

const likwidCPUsField = "{likwid_cpus}"

// Likwid returns the wrapper command that measures a performance group on each rank's hwthreads, into a file per rank.
func Likwid(group string) []string {
	return []string{likwidPerfctr, "-c", likwidCPUsField, "-g", group, "-o", "likwid-{rank}.csv"}
}

// likwidCPUs returns the CPU list that means the whole mask to a likwid that runs within that mask.
func likwidCPUs(mask cpuset.CPUs, env []string) string {
	if likwidIgnoresMask(env) {
		return mask.String()
	}
	return fmt.Sprintf("N:0-%d", mask.Len()-1)
}

// likwidIgnoresMask reports whether likwid will count CPUs on the whole node, not within its mask.
func likwidIgnoresMask(env []string) bool {
	return environ.Has(env, "LIKWID_IGNORE_CPUSET")
}

// keepMarkersInMask stops likwid's marker library from widening the main thread's mask from inside the program, where
// nothing could undo it. LIKWID_FILEPATH shows that likwid-perfctr -m is among this process's ancestors.
func keepMarkersInMask(env []string) []string {
	marking := environ.Has(env, "LIKWID_FILEPATH")
	if _, pinning := likwidPinned(env); !marking || pinning {
		return env
	}
	return environ.Unset(env, "LIKWID_IGNORE_CPUSET")
}

// likwidPinned returns the CPUs to which a likwid among this process's ancestors has been asked to pin threads.
func likwidPinned(env []string) (cpus cpuset.CPUs, pinning bool) {
	list := environ.Get(env, "LIKWID_PIN")
	cpus, err := cpuset.Parse[cpuset.CPU](list)
	return cpus, err == nil && !cpus.Empty()
}

var (
	// coreGroup matches the performance groups that need none of a socket's uncore counters. Whether another group
	// needs them depends on the processor.
	coreGroup = lazy.Regexp(
		`^(BRANCH|CPI|CYCLE_\w+|DATA|DIVIDE|FLOPS_\w+|ICACHE|L2|L2CACHE|PORT_USAGE|TLB\w*|TMA|UOPS\w*)$`)
	coreEvent = lazy.Regexp(`^\w+:(PMC|FIXC|TMA)\d`)
)

// staysInCore reports whether a group, or a list of EVENT:COUNTER, uses only each core's own counters.
func staysInCore(group string) bool {
	for item := range strings.SplitSeq(group, ",") {
		if !coreGroup().MatchString(item) && !coreEvent().MatchString(item) {
			return false
		}
	}
	return true
}

// likwidIndexes returns how many hwthreads a list such as N:0-3 names, or 0 for other kinds of list.
func likwidIndexes(list string) int {
	indexes, err := cpuset.Parse[cpuset.CPU](strings.TrimPrefix(strings.TrimPrefix(list, "L:"), "N:"))
	if err != nil {
		return 0
	}
	return indexes.Len()
}
