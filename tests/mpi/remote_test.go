package mpi

import (
	"fmt"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

func TestRemoteMPIRanksFormOneWorld(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		h := harness.NewTwoHosts(t)
		for flags, sharers := range map[string][]int{"-np 4": {2, 2, 2, 2}, "-np 3 --map-by node": {2, 1, 2}} {
			result := h.MPI(library.Compile(t, "ring")).Flags(strings.Fields(flags)...).Run()
			if result.Status != 99 { // see ring.c
				result.WantStatus(0)
			}
			var want []string
			sum := len(sharers) * (len(sharers) - 1) / 2
			for rank, count := range sharers {
				want = append(want, fmt.Sprintf("rank=%d sum=%d node=%d wrong=0", rank, sum, count))
			}
			result.WantLines(want...)
		}
	})
}

func TestRemoteMPIRanksKeepTheirMasks(t *testing.T) {
	harness.ForEachMPIThat(t, finalizesOverTCP, func(t *testing.T, library harness.MPILibrary) {
		h := harness.NewTwoHosts(t)
		h.MPI("-np", "2", "--map-by", "node", library.CompileFile(t, "examples/hello.c", "-fopenmp")).Run().
			WantStatus(0).WantMasks(harness.Masks{{h.CPUs.First}, {h.CPUs.Second}})
	})
}

// finalizesOverTCP is false for the library whose MPI_Finalize can hang between hosts, so that ring.c aborts instead.
func finalizesOverTCP(l harness.MPILibrary) bool { return l != harness.MPICH4 }

func TestRemoteMPIDirectModex(t *testing.T) {
	harness.ForEachMPIThat(t, usesPMIx, func(t *testing.T, library harness.MPILibrary) {
		result := harness.NewTwoHosts(t).MPI("-np", "2", "--map-by", "node", library.Compile(t, "ring")).
			Env("OMPI_MCA_pmix_base_async_modex=1", "OMPI_MCA_pmix_base_collect_data=0").Run()
		result.WantStatus(0).WantLines("rank=0 sum=1 node=1 wrong=0", "rank=1 sum=1 node=1 wrong=0")
	})
}

func TestRemoteMPIAbortEndsTheJob(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		result := harness.NewTwoHosts(t).MPI(library.Compile(t, "misbehave"), "abort").Run()
		wantSegmentsGone(t, result.WantStatus(42).WantStderr("rank 3 on "+harness.HostB+" called MPI_Abort"))
	})
}

func TestRemoteMPISpawnUsesTheOtherHost(t *testing.T) {
	canSpawn := func(library harness.MPILibrary) bool { return library.CanSpawn }
	harness.ForEachMPIThat(t, canSpawn, func(t *testing.T, library harness.MPILibrary) {
		h := harness.NewTwoHosts(t)
		result := h.MPI("-np", "1", "--map-by", "hwthread", library.Compile(t, "spawn"), "1").Run()
		result.WantStatus(0).WantMessages(0).
			WantLines("0 sum=1 cpus "+h.CPUs.First, "1 sum=1 cpus "+h.CPUs.Second)
	})
}
