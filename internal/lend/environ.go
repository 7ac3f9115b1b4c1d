package lend

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/sys/environ"
	"gorun/placement/cpuset"
)

// Module is the name under which libgorun.so loads the code that lends.
const Module = "lend"

// The ranks of a group name the same file, and each lists its own places.
const fileVariable, placesVariable = "GORUN_LEND_FILE", "GORUN_LEND_PLACES"

// yielding makes an MPI library that waits give up its CPU, which is when the module lends it. A user's own value
// stays, unless it turns the setting off.
var yielding = []string{
	"OMPI_MCA_mpi_yield_when_idle=1",
	"MPIR_CVAR_CH4_PROGRESS_THROTTLE=1",
	"MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT=16",
	"I_MPI_WAIT_MODE=1",
}

// Two threads share each place, so one that waits must sleep. The variables in spinTimes would override that.
const waitPolicy, passive = "OMP_WAIT_POLICY", "passive"

var spinTimes = []string{"GOMP_SPINCOUNT", "KMP_BLOCKTIME", "KMP_LIBRARY"}

// A Seat is a rank's part in its group.
type Seat struct {
	Number int
	// Group is the CPUs of all the group's ranks.
	Group cpuset.CPUs
	// Places are the rank's OpenMP places, with or without repeats.
	Places []cpuset.CPUs
}

// Waiting returns an environment in which threads and ranks that wait leave their CPUs.
func Waiting(env []string) []string {
	env = environ.Set(environ.Unset(environ.Without(env, stopsYielding), spinTimes...), waitPolicy+"="+passive)
	return environ.Default(env, yielding...)
}

// Describe returns env with the variables that the module reads. dir is one that the job has to itself on the node.
func (s Seat) Describe(env []string, dir string) []string {
	lowest := slices.Collect(s.Group.All())[0] // no other group has it
	places := lists.Unique(s.Places)
	// BLIS spins in barriers of its own, which takes many times longer with two threads on a core.
	env = environ.Default(env, fmt.Sprint("BLIS_NUM_THREADS=", max(len(places), 1)))
	return environ.Set(env,
		fileVariable+"="+filepath.Join(dir, fmt.Sprint("lend-", lowest)),
		fmt.Sprint("GORUN_LEND_SEAT=", s.Number),
		placesVariable+"="+strings.Join(lists.Map(places, cpuset.CPUs.String), ":"))
}

// ReadSeat reads what Describe has written: the group's file, or "" if there is none, and the rank's own CPUs.
func ReadSeat(get func(name string) string) (file string, own cpuset.CPUs) {
	own, _ = cpuset.Parse[cpuset.CPU](strings.ReplaceAll(get(placesVariable), ":", ",")) // empty if malformed
	return get(fileVariable), own
}

func stopsYielding(variable string) bool {
	name, value, _ := strings.Cut(variable, "=")
	return environ.Has(yielding, name) && isAnyOf(value, "", "0", "false", "no", "off", "disabled")
}

// askedSpinning returns those of a user's variables that ask for a wait to keep its CPU.
func askedSpinning(env []string) []string {
	return lists.Filter(env, func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		if name == waitPolicy || slices.Contains(spinTimes, name) {
			return !isAnyOf(value, "", passive, "0", "0ms", "0us", "throughput")
		}
		return value != "" && stopsYielding(variable)
	})
}

func isAnyOf(value string, words ...string) bool {
	return slices.Contains(words, strings.ToLower(strings.TrimSpace(value)))
}
