package mpi

import (
	"os"
	"testing"

	"gorun/internal/direct/mpitype"
	"gorun/internal/rank/program"
	"gorun/tests/internal/harness"
)

// A direct launch chooses Slurm's plugin by the kind of library, which it tells from texts that a new release may drop.
func TestEachLibraryIsRecognisedFromItsFiles(t *testing.T) {
	kinds := map[string]mpitype.Library{"OpenMPI4": mpitype.OpenMPI4, "OpenMPI5": mpitype.OpenMPI5,
		"MPICH4": mpitype.MPICH, "MPICH5": mpitype.MPICH, "MVAPICH": mpitype.MPICH, "IntelMPI": mpitype.Intel}
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		programs := []program.Program{{Args: []string{library.Compile(t, "ring")}, Env: os.Environ()}}
		if got := mpitype.Of(programs); got != kinds[library.Name] {
			t.Errorf("got %q, want %q", got, kinds[library.Name])
		}
	})
}
