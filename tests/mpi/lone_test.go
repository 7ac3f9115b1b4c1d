package mpi

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// A job that spawns one rank after another would otherwise discover the node for each.
func TestALoneRankDoesNotDiscoverTheNode(t *testing.T) {
	needSharedTopology(t)
	takesTopology := func(library harness.MPILibrary) bool { return library.TakesTopology }
	harness.ForEachMPIThat(t, takesTopology, func(t *testing.T, library harness.MPILibrary) {
		program := library.Compile(t, "hardware")
		// strace goes outside, since a lone rank behind a wrapper gets no file. It writes one log for each thread.
		dir := t.TempDir()
		harness.Gorun(t, "-np", "1", program).
			Under(testenv.Need(t, "strace"), "-ff", "-o", dir+"/log", "-e", "trace=execve,openat").Run().WantStatus(0)
		paths, _ := filepath.Glob(dir + "/*") // the pattern is sound
		ranks := 0
		for _, path := range paths {
			if log, _ := os.ReadFile(path); bytes.Contains(log, []byte(`execve("`+program)) {
				ranks++
				if bytes.Contains(log, []byte("/topology/core_id")) {
					t.Error("the rank discovered the node")
				}
			}
		}
		if ranks != 1 {
			t.Errorf("%d logs are the rank's", ranks)
		}
	})
}
