// Package containers tests ranks in containers, with images that are made from this machine's files. The tests of
// Apptainer, which comes from conda-forge, run under "make test-mpi".
package containers

import (
	"testing"

	"gorun/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
