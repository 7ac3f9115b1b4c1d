//go:build system

package apps

import (
	"slices"
	"strings"
	"testing"

	"gorun/tests/internal/debian"
	"gorun/tests/internal/harness"
)

func TestGROMACS(t *testing.T) {
	water := append(debian.Water(t), "-maxh", "0.0002")
	mdrun := func(t *testing.T, flags, command string) *harness.Cmd {
		return onTwoCores(t, flags, slices.Concat(strings.Fields(command), water)...)
	}
	const (
		twoCores, oneCore   = "-np 1", "-np 1 --map-by node:pe=1"
		oneThread, twoRanks = "Using 1 MPI thread\n", "Using 2 MPI threads\nUsing 1 OpenMP thread per"
	)
	for _, c := range []struct{ flags, command, uses, verdict string }{
		{twoCores, "gmx_mpi mdrun", "Using 2 OpenMP threads", "verify: ok"},
		{"-np 2", "gmx_mpi mdrun", "Using 2 MPI processes", "verify: ok"},
		// These leave a core unused, which is a warning.
		{twoCores, "gmx_mpi mdrun -ntomp 1", "Using 1 OpenMP thread", "in place"},
		{twoCores, "gmx mdrun -nt 1", oneThread + "Using 1 OpenMP thread", "in place"},
		{twoCores, "gmx mdrun -ntmpi 2", twoRanks, "verify: ok"},
		{twoCores, "gmx mdrun -ntmpi 2 -pin off", twoRanks, "verify: ok"},
		{twoCores, "nice gmx -quiet mdrun -ntomp 1", twoRanks, "verify: ok"},
		{oneCore, "gmx mdrun", oneThread, "verify: ok"},
		{oneCore, "gmx mdrun -nt 0 -ntomp 1", oneThread, "verify: ok"},
	} {
		t.Run(c.flags+" "+c.command, func(t *testing.T) {
			result := mdrun(t, c.flags, c.command).Run().WantStatus(0).WantStderr(c.uses, c.verdict)
			if strings.Contains(result.Stderr, "crowded") {
				t.Error(result)
			}
		})
	}
	t.Run("the user's variable stays", func(t *testing.T) {
		mdrun(t, twoCores, "gmx mdrun -ntomp 1").Env("OMP_NUM_THREADS=2").Run().
			WantStatus(1).WantStderr("OMP_NUM_THREADS (2)")
	})
	t.Run("its own pinning leaves the mask", func(t *testing.T) {
		harness.Gorun(t, slices.Concat(strings.Fields("--verify -np 1 --cpu-set 1 gmx mdrun -pin on"), water)...).Run().
			WantStatus(123).WantStderr("outside the rank's mask")
		harness.Gorun(t, strings.Fields("plan -np 1 --cpu-set 1 gmx mdrun -pin on")...).Run().
			WantStatus(0).WantStderr("note: with -pin on")
	})
}

func TestOtherProgramsKeepTheDefaultThreadCount(t *testing.T) {
	result := onTwoCores(t, "-np 1", "sh", "-c", "echo $OMP_NUM_THREADS $(nproc)", "mdrun", "-nt", "1").Run()
	wantStdout(t, result, "2 2\n")
}
