package harness

import (
	"os"
	"slices"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
)

// An OpenMPRank is one rank that owns two hwthreads of this machine, whatever its shape.
type OpenMPRank struct {
	// Probe is the program of Runtime.Probe, which prints the mask of each of its threads.
	Probe string
	// First and Second are the kernel's ids of the two hwthreads.
	First, Second string
}

// ForEachOpenMPRuntime runs a subtest for each of OpenMPRuntimes.
func ForEachOpenMPRuntime(t *testing.T, body func(t *testing.T, rank OpenMPRank)) {
	t.Helper()
	for _, runtime := range OpenMPRuntimes(t) {
		t.Run(runtime.Name, func(t *testing.T) { body(t, NewOpenMPRank(t, runtime)) })
	}
}

// NewOpenMPRank builds a runtime's probe, and chooses the first two hwthreads that the test may use.
func NewOpenMPRank(t *testing.T, runtime Runtime) OpenMPRank {
	t.Helper()
	probe := runtime.Probe(t)
	unbound := Command(t, probe).Env("OMP_NUM_THREADS=1").Run().WantStatus(0)
	allowed := strings.Split(unbound.Masks()[0][0], ",")
	if len(allowed) < 2 {
		testenv.Missing(t, "two CPUs")
	}
	return OpenMPRank{Probe: probe, First: allowed[0], Second: allowed[1]}
}

// Both lists the two hwthreads, as taskset and Masks write them.
func (r OpenMPRank) Both() string { return r.First + "," + r.Second }

// Gorun prepares a job in which the rank runs the probe on both hwthreads.
func (r OpenMPRank) Gorun(t *testing.T, probeArgs ...string) *Cmd {
	t.Helper()
	flags := []string{"-np", "1", "--map-by", "ppr:1:node:pe=2", "--use-hwthread-cpus", "--cpu-set", "os:" + r.Both()}
	return Gorun(t, slices.Concat(flags, []string{r.Probe}, probeArgs)...)
}

// WantPinned fails the test unless the job succeeded with one thread pinned to each hwthread. It accepts either order,
// since hardware order need not be the order of the kernel's ids.
func (r OpenMPRank) WantPinned(t *testing.T, result Result) {
	t.Helper()
	got := result.WantStatus(0).Masks()[0]
	if len(got) != 2 || !slices.Contains(got, r.First) || !slices.Contains(got, r.Second) {
		t.Errorf("want one thread on %s and one on %s\n%s", r.First, r.Second, result)
	}
}

// OnePlace prepares a rank that has the first of the job's two CPUs.
func (r OpenMPRank) OnePlace(t *testing.T, args ...string) *Cmd {
	t.Helper()
	return Gorun(t, args...).Flags("-np", "1", "--map-by", "hwthread", "--cpu-set", "os:"+r.Both())
}

// TwoPlaces prepares one rank that has two OpenMP places of one CPU each.
func TwoPlaces(t *testing.T, args ...string) *Cmd {
	t.Helper()
	return TwoPlacesUnder(t, Binary(t), args...)
}

// TwoPlacesUnder is TwoPlaces for another copy of gorun than Binary.
func TwoPlacesUnder(t *testing.T, launcher string, args ...string) *Cmd {
	t.Helper()
	cpus := NewOpenMPRank(t, Libgomp)
	return Command(t, launcher, args...).
		Flags("-np", "1", "--map-by", "ppr:1:node:pe=2", "--use-hwthread-cpus", "--cpu-set", "os:"+cpus.Both())
}

// OneCore reports whether the two hwthreads belong to the same core.
func (r OpenMPRank) OneCore() bool {
	core := func(cpu string) []byte {
		list, _ := os.ReadFile("/sys/devices/system/cpu/cpu" + cpu + "/topology/thread_siblings_list")
		return list
	}
	return slices.Equal(core(r.First), core(r.Second))
}
