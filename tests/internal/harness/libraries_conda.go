//go:build conda

package harness

import (
	"testing"
)

// These are the libraries of "make test-mpi". libraries_debian.go has those of "make test".

const testsConda = true

// MPILibraries are the libraries that ForEachMPI tests.
var MPILibraries = []MPILibrary{OpenMPI5, MPICH5, IntelMPI, MVAPICH}

// CurrentLibomp is the package of LLVM's current OpenMP runtime.
const CurrentLibomp CondaPackage = "libomp"

// LibompUnderTest returns conda-forge's build of LLVM's OpenMP runtime.
func LibompUnderTest(t *testing.T) Runtime {
	t.Helper()
	return LibompIn(CurrentLibomp.Prefix(t))
}

// OpenMPRuntimes returns the runtimes that ForEachOpenMPRuntime tests.
func OpenMPRuntimes(t *testing.T) []Runtime {
	t.Helper()
	return []Runtime{LibompUnderTest(t)}
}
