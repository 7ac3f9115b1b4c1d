package harness

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// Uneven builds testdata/mpi/uneven.c against the library, for GCC's OpenMP runtime.
func (l MPILibrary) Uneven(t testing.TB) string {
	t.Helper()
	return l.CompileFile(t, "tests/testdata/mpi/uneven.c", "-O2", "-fopenmp")
}

// UnevenWithLibomp builds testdata/mpi/uneven.c with clang, for LLVM's runtime and its own way of starting a region.
func (l MPILibrary) UnevenWithLibomp(t testing.TB) string {
	t.Helper()
	wrapper, flags := l.compiler, []string{"-O2", "-fopenmp"}
	if wrapper == "" {
		prefix := l.Prefix(t)
		wrapper, flags = prefix+"/bin/mpicc", append(flags, "-Wl,-rpath,"+prefix+"/lib")
	}
	for word := range strings.FieldsSeq(Command(t, wrapper, "-show").Run().WantStatus(0).Stdout) {
		if strings.HasPrefix(word, "-I") || strings.HasPrefix(word, "-L") || strings.HasPrefix(word, "-lmpi") {
			flags = append(flags, word)
		}
	}
	return Compile(t, "clang", "tests/testdata/mpi/uneven.c", flags...)
}

// An UnevenRank is what one rank of uneven.c, or of its kin in Fortran and Python, says of itself.
type UnevenRank struct {
	// MPI is the part of its time that it spent in MPI.
	MPI  float64
	Team int
	// CPUs lists those that its threads have been pinned to.
	CPUs string
}

// UnevenRanks reads the lines of a job of two ranks.
func (r Result) UnevenRanks(t testing.TB) (ranks [2]UnevenRank) {
	t.Helper()
	lines := strings.Split(r.WantStatus(0).Stdout, "\n")
	for id := range ranks {
		prefix, rank := fmt.Sprint("rank ", id, " "), &ranks[id]
		i := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, prefix) })
		read, _ := fmt.Sscanf(lines[max(i, 0)], prefix+"mpi %f team %d cpus %s", &rank.MPI, &rank.Team, &rank.CPUs)
		if read == 0 {
			t.Fatalf("rank %d has not said how long it waited\n%s", id, r)
		}
	}
	return ranks
}

// TwoRanks prepares two ranks with one CPU each.
func TwoRanks(t *testing.T, args ...string) *Cmd {
	t.Helper()
	cpus := NewOpenMPRank(t, Libgomp).Both()
	return Gorun(t, args...).Flags("-np", "2", "--use-hwthread-cpus", "--cpu-set", "os:"+cpus)
}

// WantCallsOfStandInTimed builds testdata/calls/caller.c with a compiler and flags, and checks that the job which
// `run` prepares for it succeeds, with the time of all its calls counted as MPI's.
func WantCallsOfStandInTimed(t *testing.T, compiler string, system, flags []string, run func(program string) *Cmd) {
	t.Helper()
	library := Compile(t, compiler, "tests/testdata/calls/standin.c", append(system, "-shared", "-fPIC")...)
	flags = slices.Concat(system, flags, []string{library, "-ldl"})
	cmd := run(Compile(t, compiler, "tests/testdata/calls/caller.c", flags...))
	read := Summarized(t, cmd)
	result := cmd.Run().WantStatus(0)
	if rank := read().Ranks[0]; rank.MPI == nil || *rank.MPI*rank.Seconds < 0.39 {
		t.Errorf("want 0.4 s in MPI\n%s", result)
	}
}
