package openmp

import (
	"os"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

func TestOpenMPThreadsArePinned(t *testing.T) {
	harness.ForEachOpenMPRuntime(t, func(t *testing.T, rank harness.OpenMPRank) {
		rank.WantPinned(t, rank.Gorun(t).Run().WantMessages(0))
	})
}

func TestOpenMPVariablesCannotDefeatPlaces(t *testing.T) {
	harness.ForEachOpenMPRuntime(t, func(t *testing.T, rank harness.OpenMPRank) {
		for name, value := range map[string]string{
			"KMP_AFFINITY":      "disabled",
			"GOMP_CPU_AFFINITY": rank.Second,
			"KMP_HW_SUBSET":     "1s,1c,1t",
			"KMP_PLACE_THREADS": "1s,1c,1t",
			"OMP_PLACES":        "{" + rank.Second + "}",
		} {
			t.Run(name, func(t *testing.T) {
				rank.WantPinned(t, rank.Gorun(t).Env(name+"="+value).Run().WantMessages(1).WantStderr(name))
			})
		}
	})
}

// Users preload libgomp to get room for its thread-local storage. It then loads, and binds, in gorun too.
func TestAPreloadedLibgompDoesNotNarrowTheJob(t *testing.T) {
	rank := harness.NewOpenMPRank(t, harness.Libgomp)
	rank.WantPinned(t, rank.Gorun(t).Env("LD_PRELOAD=libgomp.so.1", "OMP_PROC_BIND=true").Run())
}

func TestOpenMPWarnsOnceForAllRanks(t *testing.T) {
	harness.ForEachOpenMPRuntime(t, func(t *testing.T, rank harness.OpenMPRank) {
		harness.Gorun(t, "-np", "2", "--map-by", "hwthread", "-x", "KMP_AFFINITY=none", rank.Probe).Run().
			WantStatus(0).WantMessages(1).WantStderr("KMP_AFFINITY")
	})
}

func TestOpenMPProcBindFalseLeavesThreadsOnTheRanksMask(t *testing.T) {
	harness.ForEachOpenMPRuntime(t, func(t *testing.T, rank harness.OpenMPRank) {
		rank.Gorun(t).Env("OMP_PROC_BIND=false").Run().
			WantStatus(0).WantMessages(0).WantMasks(harness.Masks{{rank.Both(), rank.Both()}})

		harness.Gorun(t, "-np", "1", "--map-by", "hwthread", "--cpu-set", "os:"+rank.Second, rank.Probe).
			Env("OMP_PROC_BIND=false", "OMP_NUM_THREADS=2").Run().
			WantStatus(0).WantMasks(harness.Masks{{rank.Second, rank.Second}})
	})
}

func TestOpenMPProgramCanFork(t *testing.T) {
	harness.ForEachOpenMPRuntime(t, func(t *testing.T, rank harness.OpenMPRank) {
		rank.WantPinned(t, rank.Gorun(t, "fork").Run())
		rank.WantPinned(t, rank.Gorun(t, "fork").Flags("--no-preload").Run())
	})
}

// Given a list of places, libomp 14 and 15 crash in the child of a fork. This shows that
// TestOpenMPProgramCanFork passes because of what gorun does, not because the fault is absent.
func TestLibompCrashesAfterForkWithoutTheWorkaround(t *testing.T) {
	rank := harness.NewOpenMPRank(t, harness.Libomp)
	probe := rank.Probe
	rank.Probe = "env"
	result := rank.Gorun(t, "-u", "KMP_INIT_AT_FORK", probe, "fork").Flags("--no-preload").Dir(t.TempDir()).Run()
	if result.Status == 0 {
		t.Skip("the installed libomp does not have the fault")
	}
	result.WantStderr("the child of fork crashed")
}

func TestAKilledLibompProgramLeavesNoMarker(t *testing.T) {
	program := harness.LibompUnderTest(t).Compile(t, "tests/testdata/killed.c")
	result := harness.Gorun(t, "-np", "1", "sh", "-c", `"$0"; exit 3`, program).Run().WantStatus(3)
	marker := strings.TrimSpace(result.Stdout)
	if marker == "" {
		t.Skip("the installed libomp keeps no marker")
	}
	if _, err := os.Stat(marker); err == nil {
		t.Errorf("%s is left", marker)
	}
}

func TestANestedGorunDoesNotTakeItsParentsSettingsForTheUsers(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	harness.Gorun(t, "-np", "1", "--use-hwthread-cpus", "--cpu-set", "os:"+cpus.Both(), harness.Binary(t), "-np", "2",
		"--use-hwthread-cpus", cpus.Probe).
		Run().WantStatus(0).WantMessages(0).WantMasks(harness.Masks{{cpus.First}, {cpus.Second}})
}
