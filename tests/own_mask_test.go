package tests

import (
	"slices"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// onePlace prepares a rank that has the first of the job's two CPUs.
func (r openMPRank) onePlace(t *testing.T, args ...string) *harness.Cmd {
	t.Helper()
	return harness.Gorun(t, args...).Flags("-np", "1", "--map-by", "hwthread", "--cpu-set", "os:"+r.both())
}

func TestOpenMPFollowsAMaskThatAWrapperSets(t *testing.T) {
	busybox := testenv.Need(t, "busybox") // it is static, so only the program itself can notice
	forEachOpenMPRuntime(t, func(t *testing.T, rank openMPRank) {
		for _, bind := range [][]string{
			{"taskset", "-c"}, {testenv.Need(t, "numactl"), "-C"}, {busybox, "taskset", "-c"},
			{"sh", "-c", `taskset -pc "$0" $$ >/dev/null; "$1"`},
		} {
			on := func(cpus string) []string { return slices.Concat(bind, []string{cpus, rank.probe}) }
			wantSilence(t, twoPlaces(t, on(rank.second)...).Run().WantMasks(harness.Masks{{rank.second}}))
			wantSilence(t, rank.onePlace(t, on(rank.second)...).Run().WantMasks(harness.Masks{{rank.second}}))
			widened := rank.onePlace(t, on(rank.both())...).Run()
			rank.wantPinned(t, widened)
			wantSilence(t, widened)
			wantSilence(t, twoPlaces(t, on(rank.second)...).Env("OMP_NUM_THREADS=2").Run().
				WantMasks(harness.Masks{{rank.second, rank.second}}))
		}
		rank.wantPinned(t, twoPlaces(t, "taskset", "-c", rank.second, "taskset", "-c", rank.both(), rank.probe).Run())
	})
}

func TestOpenMPRanksThatAScriptGivesOneMaskAreNotStacked(t *testing.T) {
	forEachOpenMPRuntime(t, func(t *testing.T, rank openMPRank) {
		harness.Gorun(t, "-np", "2", "--use-hwthread-cpus", "taskset", "-c", rank.both(), rank.probe).
			Under("taskset", "-c", rank.both()).Run().WantMasks(harness.Masks{{rank.both()}, {rank.both()}})
	})
}

func TestAStaticProgramFollowsAMaskThatAWrapperSets(t *testing.T) {
	cpus := newOpenMPRank(t, harness.Libgomp)
	program := harness.Libgomp.Compile(t, "tests/testdata/nested.c", "-static", "-Wl,--no-warnings")
	result := twoPlaces(t, "taskset", "-c", cpus.second, program).Run().WantStatus(0)
	if wantSilence(t, result); result.Stdout != cpus.second+"\n" {
		t.Errorf("want one thread on %s\n%s", cpus.second, result)
	}
}

func TestNumactlsRelativeListsStayWithinTheRank(t *testing.T) {
	cpus := newOpenMPRank(t, harness.Libgomp)
	for _, flag := range []string{"--physcpubind=+0", "--physcpubind=all", "--localalloc"} {
		harness.Gorun(t, "-np", "2", "--map-by", "hwthread", "--cpu-set", "os:"+cpus.both(),
			testenv.Need(t, "numactl"), flag, cpus.probe).Run().WantMasks(harness.Masks{{cpus.first}, {cpus.second}})
	}
}

func TestANestedGorunDoesNotTakeFollowedPlacesForTheUsers(t *testing.T) {
	cpus := newOpenMPRank(t, harness.Libgomp)
	twoPlaces(t, "taskset", "-c", cpus.second, harness.Binary(t), "-np", "1", cpus.probe).Run().
		WantMessages(0).WantMasks(harness.Masks{{cpus.second}})
}

func TestOpenMPFollowsAProgramThatBindsItself(t *testing.T) {
	cpus := newOpenMPRank(t, harness.Libgomp)
	first, second, both := "to="+cpus.first, "to="+cpus.second, "to="+cpus.both()
	forEachStepsProgram(t, func(t *testing.T, program string) {
		checkSteps(t, program,
			stepsCase{first + " team pthread fork system", "team 1+1=1, pthread 1, fork 1, system 1"},
			stepsCase{second + " team pool posix_spawn", "team 1+1=1, pool 1, posix_spawn 1"},
			stepsCase{"team " + second + " pool pthread fork vfork system",
				pinnedTeam + ", pool 1, pthread 1, fork 1, vfork 1, system 1"},
			stepsCase{"blind_team " + first + " pool pthread system " + both + " pthread",
				"blind_team 0+0=0, pool 1, pthread 1, system 1, pthread 2"},
			stepsCase{second + " " + both + " team pthread", pinnedTeam + ", pthread 2"})
		// The phases of a rank that borrows its neighbour's core.
		wantSilence(t, stepsCase{"team " + both + " team " + first + " team", "team 1+1=1, " + floatingTeam +
			", team 1+1=1"}.check(t, cpus.onePlace(t, program)))
		result := cpus.onePlace(t, program, both, "team").Run()
		if wantSilence(t, result); !strings.HasSuffix(result.Stdout, "=2\n") {
			t.Errorf("want the team on both CPUs\n%s", result)
		}
	})
	// libomp reads the variable only when it is first used.
	stepsCase{second + " count " + both + " count " + first + " count", "count 1, count 2, count 1"}.
		check(t, cpus.onePlace(t, compileSteps(t, libomp(t))))
}

func TestAnUnboundOpenMPProgramsOwnMaskHolds(t *testing.T) {
	cpus := newOpenMPRank(t, harness.Libgomp)
	forEachStepsProgram(t, func(t *testing.T, program string) {
		job := harness.Gorun(t, "-np", "1", "--bind-to", "none", program).Under("taskset", "-c", cpus.both())
		stepsCase{"to=" + cpus.second + " team pthread fork", "team 1+1=1, pthread 1, fork 1"}.check(t, job)
	})
}

func TestNestedOpenMPTeamsGetAPlaceForEachThread(t *testing.T) {
	cpus := newOpenMPRank(t, harness.Libgomp)
	for _, runtime := range openMPRuntimes(t) {
		for _, levels := range []string{"1,2", "2,1"} {
			result := harness.Gorun(t, "-np", "1", "--use-hwthread-cpus", "--cpu-set", "os:"+cpus.both(),
				runtime.Compile(t, "tests/testdata/nested.c")).Env("OMP_NUM_THREADS=" + levels).Run()
			wantSilence(t, result)
			wantRankLines(t, result.WantStatus(0), cpus.first, cpus.second)
		}
	}
}
