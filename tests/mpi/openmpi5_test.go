//go:build conda

package mpi

import (
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

func TestOpenMPI5Features(t *testing.T) {
	features := harness.OpenMPI5.Compile(t, "features")
	for feature, flags := range map[string]string{"session": "", "survive": "--with-ft ulfm"} {
		args := append(strings.Fields(flags), features, feature)
		onOneHostAndTwo(t, args, func(_ *testing.T, result harness.Result) {
			result.WantStatus(0).WantLines("ok " + feature)
		})
	}
}

func TestOpenMPI5ErrorTextArrivesOnce(t *testing.T) {
	command := []string{harness.OpenMPI5.Compile(t, "features"), "bad-rank"}
	onOneHostAndTwo(t, command, func(t *testing.T, result harness.Result) {
		if result.Status == 0 || strings.Count(result.Stderr, "MPI_ERR_RANK: invalid rank") != 1 {
			t.Errorf("want a failure, and its text once\n%s", result)
		}
	})
}

// A rank that fails in MPI_Init may exit before its libpmix has sent the text, under mpirun too.
func TestOpenMPI5HelpTextOfMPIInitArrives(t *testing.T) {
	features := harness.OpenMPI5.Compile(t, "features")
	harness.Await(t, "the help text", func() bool {
		result := harness.Gorun(t, "-np", "2", "--mca", "btl", "nosuch", features).Run()
		return strings.Count(result.Stderr, "Component: nosuch") == 1
	})
}

// Only one rank is spawned, so the node of one of the two parents has no rank of the new world.
func TestOpenMPI5SpawnsOneRankFromTwoHosts(t *testing.T) {
	result := harness.NewTwoHosts(t).MPI("-np", "2", "--map-by", "node", harness.OpenMPI5.Compile(t, "features"),
		"spawn").Run()
	result.WantStatus(0).WantLines("ok spawn")
}

func TestOpenMPI5KnowsItsCommandLine(t *testing.T) {
	args := []string{"--initial-errhandler", "return", harness.OpenMPI5.Compile(t, "features"), "info"}
	onOneHostAndTwo(t, args, func(t *testing.T, result harness.Result) {
		for _, want := range []string{"features", "argv=info\n", "maxprocs=3\n", "mpi_initial_errhandler=return\n"} {
			if !strings.Contains(result.WantStatus(0).Stdout, want) {
				t.Errorf("want %q in MPI_INFO_ENV\n%s", want, result)
			}
		}
	})
}

// With Debian's libpmix 4.2.2, Open MPI 4 fails at this under its own mpirun too.
func TestOpenMPI5ReordersAGraphAcrossHosts(t *testing.T) {
	result := harness.NewTwoHosts(t).MPI("-np", "2", "--map-by", "node", harness.OpenMPI5.Compile(t, "features"),
		"reorder").Run()
	result.WantStatus(0).WantLines("ok reorder")
}
