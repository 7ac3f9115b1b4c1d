package harness

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// A Runtime is an implementation of OpenMP.
type Runtime struct {
	Name     string
	compiler string
	flags    []string
}

// The OpenMP runtimes that gorun supports.
var (
	Libgomp  = Runtime{Name: "libgomp", compiler: "gcc", flags: []string{"-fopenmp"}}
	Libomp   = Runtime{Name: "libomp", compiler: "clang", flags: []string{"-fopenmp=libomp"}}
	Runtimes = []Runtime{Libgomp, Libomp}
)

// LibompIn is the libomp that is installed under a prefix.
func LibompIn(prefix string) Runtime {
	flags := []string{"-fopenmp=libomp", "-L" + prefix + "/lib", "-Wl,-rpath," + prefix + "/lib"}
	return Runtime{Name: "libomp", compiler: "clang", flags: flags}
}

// Compile builds a C program that uses the runtime.
func (r Runtime) Compile(t testing.TB, source string, flags ...string) string {
	t.Helper()
	return Compile(t, r.compiler, source, slices.Concat(r.flags, flags)...)
}

// Probe returns a program that prints the mask of each of its threads, as Hello does. It has no MPI library, so it
// starts much sooner.
func (r Runtime) Probe(t testing.TB) string {
	t.Helper()
	return r.Compile(t, "tests/testdata/threads.c")
}

// Hello returns the MPI+OpenMP example, built with an MPI compiler such as "mpicc.openmpi".
func Hello(t testing.TB, mpicc string) string {
	t.Helper()
	return Compile(t, mpicc, "examples/hello.c", "-fopenmp")
}

// Fence returns testdata/fence.c, a PMIx client without MPI that takes part in a fence.
func Fence(t testing.TB) string {
	t.Helper()
	flags := Command(t, "pkg-config", "--cflags", "--libs", "pmix").Run().WantStatus(0).Stdout
	return Compile(t, "gcc", "tests/testdata/fence.c", strings.Fields(flags)...)
}

// Masks holds kernel masks by rank, then by thread. A mask lists every id, as in "2,3,14,15".
type Masks [][]string

// Masks reads the output of Probe or Hello. It ends the test unless every thread of every rank
// reported once. Other lines are ignored.
func (r Result) Masks() Masks {
	r.t.Helper()
	var masks Masks
	for line := range strings.Lines(r.Stdout) {
		var rank, ranks, thread, threads int
		var host, cpus string
		if _, err := fmt.Sscanf(line, "rank %d of %d, thread %d of %d, on %s CPUs %s",
			&rank, &ranks, &thread, &threads, &host, &cpus); err != nil {
			continue
		}
		if masks == nil {
			masks = make(Masks, ranks)
		}
		if ranks != len(masks) || rank >= ranks {
			r.t.Fatalf("the ranks disagree on how many they are\n%s", r)
		}
		if masks[rank] == nil {
			masks[rank] = make([]string, threads)
		}
		if masks[rank][thread] != "" {
			r.t.Fatalf("rank %d, thread %d reported twice\n%s", rank, thread, r)
		}
		masks[rank][thread] = cpus
	}
	incomplete := func(threads []string) bool { return threads == nil || slices.Contains(threads, "") }
	if masks == nil || slices.ContainsFunc(masks, incomplete) {
		r.t.Fatalf("not every thread reported\n%s", r)
	}
	return masks
}

// WantMasks fails the test unless the threads had exactly these masks.
func (r Result) WantMasks(want Masks) Result {
	r.t.Helper()
	if got := r.Masks(); !slices.EqualFunc(got, want, slices.Equal) {
		r.t.Errorf("masks by rank and thread:\n got %q\nwant %q\n%s", got, want, r)
	}
	return r
}

// WantMessages fails the test unless this many lines of the standard error are messages of gorun itself.
func (r Result) WantMessages(count int) Result {
	r.t.Helper()
	if got := strings.Count("\n"+r.Stderr, "\ngorun:"); got != count {
		r.t.Errorf("got %d messages from gorun, want %d\n%s", got, count, r)
	}
	return r
}
