package mpi

import (
	"testing"

	"gorun/tests/internal/harness"
)

// A job that spawns one rank after another would otherwise discover the node for each.
func TestALoneRankDoesNotDiscoverTheNode(t *testing.T) {
	needSharedTopology(t)
	takesTopology := func(library harness.MPILibrary) bool { return library.TakesTopology }
	harness.ForEachMPIThat(t, takesTopology, func(t *testing.T, library harness.MPILibrary) {
		program := library.Compile(t, "hardware")
		if harness.Discovers(t, func(strace ...string) *harness.Cmd {
			return harness.Gorun(t, append(strace, program)...).Flags("-np", "1")
		}) {
			t.Error("the rank discovered the node")
		}
	})
}
