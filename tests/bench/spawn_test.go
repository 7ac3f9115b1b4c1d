package bench

import (
	"path/filepath"
	"testing"

	"gorun/tests/internal/harness"
)

// BenchmarkSpawn times one MPI_Comm_spawn of one rank. Both launchers get UCX's memory hooks switched off, since
// installing those would take nine tenths of the time.
func BenchmarkSpawn(b *testing.B) {
	prefix := harness.Prefix(b, "mpich5")
	program := harness.CompileIn(b, prefix, "tests/bench/testdata/spawner.c")
	hydra5 := candidate{"hydra5", []string{filepath.Join(prefix, "bin/mpiexec.hydra")}}
	compareOwnTimes(b, all([]candidate{gorun(b), hydra5}, "-n 1 -genv UCX_MEM_EVENTS no", program, "10")...)
}
