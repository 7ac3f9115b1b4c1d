package openmp

import (
	"slices"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

func TestOpenMPFollowsAMaskThatAWrapperSets(t *testing.T) {
	busybox := testenv.Need(t, "busybox") // it is static, so only the program itself can notice
	harness.ForEachOpenMPRuntime(t, func(t *testing.T, rank harness.OpenMPRank) {
		for _, bind := range [][]string{
			{"taskset", "-c"}, {testenv.Need(t, "numactl"), "-C"}, {busybox, "taskset", "-c"},
			{"sh", "-c", `taskset -pc "$0" $$ >/dev/null; "$1"`},
		} {
			on := func(cpus string) []string { return slices.Concat(bind, []string{cpus, rank.Probe}) }
			harness.TwoPlaces(t, on(rank.Second)...).Run().WantMasks(harness.Masks{{rank.Second}}).WantSilence()
			rank.OnePlace(t, on(rank.Second)...).Run().WantMasks(harness.Masks{{rank.Second}}).WantSilence()
			widened := rank.OnePlace(t, on(rank.Both())...).Run()
			rank.WantPinned(t, widened)
			widened.WantSilence()
			harness.TwoPlaces(t, on(rank.Second)...).Env("OMP_NUM_THREADS=2").Run().
				WantMasks(harness.Masks{{rank.Second, rank.Second}}).WantSilence()
		}
		rank.WantPinned(t, harness.TwoPlaces(t, "taskset", "-c", rank.Second, "taskset", "-c", rank.Both(), rank.Probe).
			Run())
	})
}

func TestOpenMPRanksThatAScriptGivesOneMaskAreNotStacked(t *testing.T) {
	harness.ForEachOpenMPRuntime(t, func(t *testing.T, rank harness.OpenMPRank) {
		harness.Gorun(t, "-np", "2", "--use-hwthread-cpus", "taskset", "-c", rank.Both(), rank.Probe).
			Under("taskset", "-c", rank.Both()).Run().WantMasks(harness.Masks{{rank.Both()}, {rank.Both()}})
	})
}

func TestAStaticProgramFollowsAMaskThatAWrapperSets(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	program := harness.Libgomp.Compile(t, "tests/testdata/nested.c", "-static", "-Wl,--no-warnings")
	result := harness.TwoPlaces(t, "taskset", "-c", cpus.Second, program).Run().WantStatus(0)
	if result.WantSilence(); result.Stdout != cpus.Second+"\n" {
		t.Errorf("want one thread on %s\n%s", cpus.Second, result)
	}
}

func TestNumactlsRelativeListsStayWithinTheRank(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	for _, flag := range []string{"--physcpubind=+0", "--physcpubind=all", "--localalloc"} {
		harness.Gorun(t, "-np", "2", "--map-by", "hwthread", "--cpu-set", "os:"+cpus.Both(),
			testenv.Need(t, "numactl"), flag, cpus.Probe).Run().WantMasks(harness.Masks{{cpus.First}, {cpus.Second}})
	}
}

func TestANestedGorunDoesNotTakeFollowedPlacesForTheUsers(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	harness.TwoPlaces(t, "taskset", "-c", cpus.Second, harness.Binary(t), "-np", "1", cpus.Probe).Run().
		WantMessages(0).WantMasks(harness.Masks{{cpus.Second}})
}

func TestOpenMPFollowsAProgramThatBindsItself(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	first, second, both := "to="+cpus.First, "to="+cpus.Second, "to="+cpus.Both()
	harness.ForEachStepsProgram(t, func(t *testing.T, program string) {
		harness.CheckSteps(t, program,
			harness.Steps(first+" team pthread fork system", "team 1+1=1, pthread 1, fork 1, system 1"),
			harness.Steps(second+" team pool posix_spawn", "team 1+1=1, pool 1, posix_spawn 1"),
			harness.Steps("team "+second+" pool pthread fork vfork system",
				harness.PinnedTeam+", pool 1, pthread 1, fork 1, vfork 1, system 1"),
			harness.Steps("blind_team "+first+" pool pthread system "+both+" pthread",
				"blind_team 0+0=0, pool 1, pthread 1, system 1, pthread 2"),
			harness.Steps(second+" "+both+" team pthread", harness.PinnedTeam+", pthread 2"))
		// The rank runs on its own core, then borrows its neighbour's as well, and then gives that core back.
		harness.Steps("team "+both+" team "+first+" team", "team 1+1=1, "+harness.FloatingTeam+
			", team 1+1=1").Check(t, cpus.OnePlace(t, program)).WantSilence()
		result := cpus.OnePlace(t, program, both, "team").Run()
		if result.WantSilence(); !strings.HasSuffix(result.Stdout, "=2\n") {
			t.Errorf("want the team on both CPUs\n%s", result)
		}
	})
	// libomp reads its thread count only when the program first uses OpenMP.
	harness.Steps(second+" count "+both+" count "+first+" count", "count 1, count 2, count 1").
		Check(t, cpus.OnePlace(t, harness.CompileSteps(t, harness.LibompUnderTest(t))))
}

func TestAnUnboundOpenMPProgramsOwnMaskHolds(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	harness.ForEachStepsProgram(t, func(t *testing.T, program string) {
		job := harness.Gorun(t, "-np", "1", "--bind-to", "none", program).Under("taskset", "-c", cpus.Both())
		harness.Steps("to="+cpus.Second+" team pthread fork", "team 1+1=1, pthread 1, fork 1").Check(t, job)
	})
}

func TestNestedOpenMPTeamsGetAPlaceForEachThread(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	for _, runtime := range harness.OpenMPRuntimes(t) {
		for _, levels := range []string{"1,2", "2,1"} {
			result := harness.Gorun(t, "-np", "1", "--use-hwthread-cpus", "--cpu-set", "os:"+cpus.Both(),
				runtime.Compile(t, "tests/testdata/nested.c")).Env("OMP_NUM_THREADS=" + levels).Run()
			result.WantSilence()
			result.WantStatus(0).WantLines(cpus.First, cpus.Second)
		}
	}
}
