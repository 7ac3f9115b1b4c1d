package mpi

import (
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gorun/tests/internal/harness"
)

func TestAnMPIProgramsLastLinesArrive(t *testing.T) {
	outputs := map[string]func(*testing.T, *harness.Cmd) harness.Result{
		"File": harness.RunToFile,
		"Pipe": func(_ *testing.T, cmd *harness.Cmd) harness.Result { return cmd.Run() },
	}
	// Under their own launchers, only Open MPI's ranks have a terminal.
	isOpenMPI := func(l harness.MPILibrary) bool { return l == harness.OpenMPI4 || l == harness.OpenMPI5 }
	harness.ForEachMPIThat(t, isOpenMPI, func(t *testing.T, library harness.MPILibrary) {
		program := library.Compile(t, "last_words")
		job := func(t *testing.T, args ...string) *harness.Cmd {
			return harness.Gorun(t, args...).Flags("-np", "2", "--oversubscribe").Dir(t.TempDir()).
				Env("OMPI_MCA_btl=self,vader")
		}
		want := []string{"rank 0 got this far", "rank 1 got this far"}
		for name, run := range outputs {
			t.Run(name, func(t *testing.T) {
				run(t, job(t, program, "crash")).WantStatus(128 + int(syscall.SIGSEGV)).WantLines(want...)
				harness.RaiseLimit(t, "the ranks to print", func(seconds string) bool {
					result := run(t, job(t, "--timeout", seconds, program, "hang"))
					ready := strings.Contains(result.Stderr, "ready\n")
					if ready {
						result.WantLines(want...)
					}
					return ready
				})
			})
		}
	})
}

func TestMPILinesStayWholeAfterASpawnFromOneRank(t *testing.T) {
	canSpawn := func(library harness.MPILibrary) bool { return library.CanSpawn }
	harness.ForEachMPIThat(t, canSpawn, func(t *testing.T, library harness.MPILibrary) {
		result := harness.Gorun(t, "-np", "1", "--oversubscribe", library.Compile(t, "chatter")).
			Env("OMPI_MCA_btl_tcp_if_include=lo").Run().WantStatus(0)
		lines := strings.Split(strings.TrimSuffix(result.Stdout, "\n"), "\n")
		whole := regexp.MustCompile(`^(parent|child) line \d+$`).MatchString
		if torn := slices.DeleteFunc(slices.Clone(lines), whole); len(torn) > 0 || len(lines) != 8000 {
			t.Errorf("of %d lines, these are torn: %q", len(lines), torn)
		}
	})
}
