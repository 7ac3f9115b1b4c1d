//go:build !conda

package harness

import (
	"testing"
)

// These are the libraries of "make test". libraries_conda.go has those of "make test-mpi".

const testsConda = false

// MPILibraries are the libraries that ForEachMPI tests.
var MPILibraries = []MPILibrary{OpenMPI4, MPICH4}

// LibompUnderTest returns Debian's build of LLVM's OpenMP runtime.
func LibompUnderTest(*testing.T) Runtime { return Libomp }

// OpenMPRuntimes returns the runtimes that ForEachOpenMPRuntime tests.
func OpenMPRuntimes(*testing.T) []Runtime { return Runtimes }
