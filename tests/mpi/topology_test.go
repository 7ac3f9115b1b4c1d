package mpi

import (
	"errors"
	"slices"
	"testing"

	"gorun/internal/node/hwloc"
	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

func needSharedTopology(t *testing.T) {
	t.Helper()
	if _, err := hwloc.Export(); errors.Is(err, hwloc.ErrGPUs) {
		t.Skip(err)
	}
}

func TestMPIRanksDoNotDiscoverTheNode(t *testing.T) {
	needSharedTopology(t)
	takesTopology := func(library harness.MPILibrary) bool { return library.TakesTopology }
	harness.ForEachMPIThat(t, takesTopology, func(t *testing.T, library harness.MPILibrary) {
		program := library.Compile(t, "hardware")
		ranksDiscover := func(words ...string) bool {
			return harness.Discovers(t, func(strace ...string) *harness.Cmd {
				return harness.Gorun(t, slices.Concat(words, strace, []string{program})...).Flags("-np", "2")
			})
		}
		if ranksDiscover() {
			t.Error("a rank discovered the node")
		}
		for _, setter := range []string{"-x", "env"} {
			if !ranksDiscover(setter, "HWLOC_COMPONENTS=-gl") {
				t.Errorf("the ranks did not discover the node as the user had asked with %s", setter)
			}
		}
		if !ranksDiscover("--wrap", "env HWLOC_COMPONENTS=-gl") {
			t.Error("the ranks did not discover the node as the user had asked with --wrap")
		}
	})
}

func TestALoneRankWithItsOwnSharedMemoryDrawsNoComplaint(t *testing.T) {
	bwrap := testenv.Need(t, "bwrap")
	harness.ForEachMPIThat(t, func(l harness.MPILibrary) bool { return l.TakesTopology },
		func(t *testing.T, library harness.MPILibrary) {
			harness.Gorun(t, "-np", "1", bwrap, "--dev-bind", "/", "/", "--tmpfs", "/dev/shm",
				library.Compile(t, "settings")).Run().WantStatus(0).WantSilence()
		})
}
