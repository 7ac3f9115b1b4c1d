package mpi

import (
	"testing"

	"gorun/tests/internal/harness"
)

// The ranks must die together for libpmix to go wrong, so the job runs several times. glibc spoils freed memory, which
// turns a use of it into a crash.
func TestRanksThatDieTogetherInAFenceDoNotCrashGorun(t *testing.T) {
	isOpenMPI := func(l harness.MPILibrary) bool { return l == harness.OpenMPI4 || l == harness.OpenMPI5 }
	harness.ForEachMPIThat(t, isOpenMPI, func(t *testing.T, library harness.MPILibrary) {
		for range 10 {
			harness.Gorun(t, "-np", "2", library.Compile(t, "late_abort")).
				Env("MALLOC_PERTURB_=165", "GLIBC_TUNABLES=glibc.malloc.tcache_count=0").Run().WantStatus(42)
		}
	})
}
