// Package mpi tests programs of each MPI library, and bare clients of PMI and PMIx. It uses Debian's libraries, or
// with the build tag conda those of conda-forge.
package mpi

import (
	"testing"

	"gorun/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
