package mpi

import (
	"os"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

func TestMPISpawn(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	hostname, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		spawn := func(flags string, args ...string) harness.Result {
			cmd := harness.Gorun(t, args...).Flags(library.Compile(t, "spawn")).Flags(strings.Fields(flags)...).
				Flags("--use-hwthread-cpus", "--cpu-set", "os:"+cpus.Both()).Env("OMPI_MCA_btl_tcp_if_include=lo")
			result := cmd.Run()
			if left := cmd.Leftovers(); len(left) > 0 {
				t.Errorf("left behind: %q", left)
			}
			return result
		}
		if !library.CanSpawn {
			spawn("-np 1", "1").WantStatus(0).WantLines("refused")
			return
		}
		onFreeCPU := spawn("-np 1 --map-by hwthread", "1").WantStatus(0).WantMessages(0)
		onFreeCPU.WantLines("0 sum=1 cpus "+cpus.First, "1 sum=1 cpus "+cpus.Second)

		spawn("-np 1 --map-by hwthread -x OMP_NUM_THREADS=2", "1").WantStatus(0).WantMessages(1).
			WantStderr("ranks that own 1 hwthread run 2 threads each")
		spawn("-np 1", "1").WantStatus(0).WantMessages(0)

		both := cpus.First + " " + cpus.Second
		unbound := spawn("-np 2", "2").WantStatus(0).WantMessages(0)
		unbound.
			WantLines("0 sum=6 cpus "+cpus.First, "1 sum=6 cpus "+cpus.Second, "2 sum=6 cpus "+both,
				"3 sum=6 cpus "+both)

		spawn("-np 1 --map-by hwthread", "1", "7").WantStatus(7).
			WantStderr("spawned rank 1 on " + hostname + " exited with status 7")
		absent := spawn("-np 1", "1", "./absent").WantStatus(0).WantStderr("cannot spawn", "./absent")
		absent.WantLines("refused")
	})
}
