//go:build system

package observe

import (
	"fmt"
	"math"
	"strings"
	"syscall"
	"testing"
	"time"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

func isNear(measured *float64, truth float64) bool {
	return measured != nil && math.Abs(*measured-truth) <= 0.05
}

// wantTrueWaits runs two ranks, of which the first has more work, and compares the summary with what they say.
func wantTrueWaits(t *testing.T, cmd *harness.Cmd) harness.Result {
	t.Helper()
	result, summary := summarized(t, cmd)
	for id, truth := range result.UnevenRanks(t) {
		if rank := summary.Ranks[id]; !isNear(rank.MPI, truth.MPI) || !isNear(rank.Work, 1-truth.MPI) {
			t.Errorf("rank %d: the summary is more than 5 points from the truth\n%s", id, result)
		}
	}
	return result.WantStderr("slow rank 0 ", "times faster")
}

func TestWaitsInMPIAreTrue(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		for _, how := range []string{"block", "test", "doze", "inside", "overlap"} {
			result := wantTrueWaits(t, harness.TwoRanks(t, library.Uneven(t), "5", "60", how))
			if hasOpenMP := how != "overlap"; strings.Contains(result.Stderr, "--lend") != hasOpenMP {
				t.Errorf("want --lend suggested only for work in OpenMP's loops\n%s", result)
			}
		}
	})
}

func TestLendingIsNotSuggestedToThreadsThatTakeTurns(t *testing.T) {
	for _, how := range []string{"locked", "ordered"} {
		result := harness.TwoRanks(t, "--summary", harness.OpenMPI4.Uneven(t), "9", "30", how).Run()
		if result.WantStatus(0).WantStderr("slow rank 0 "); strings.Contains(result.Stderr, "--lend") {
			t.Errorf("--lend would slow this job down\n%s", result)
		}
	}
}

func TestWaitsAreTimedInARootlessContainer(t *testing.T) {
	wantTrueWaits(t, harness.TwoRanks(t,
		testenv.Need(t, "unshare"), "--map-current-user", harness.OpenMPI4.Uneven(t), "5", "60"))
}

func TestManyRanksAreTimedInLittleAddressSpace(t *testing.T) {
	cmd := harness.Gorun(t, "-np", "200", "--oversubscribe", "true")
	read := harness.Summarized(t, cmd)
	result := cmd.Under("prlimit", "--as=1500000000").Run().WantStatus(0)
	if read().Ranks[199].MPI == nil {
		t.Errorf("the last rank was not timed\n%s", result)
	}
}

func TestASleepIsSeenBehindASanitizer(t *testing.T) {
	program := harness.OpenMPI4.CompileFile(t, "tests/testdata/mpi/uneven.c", "-O2", "-fopenmp", "-fsanitize=thread")
	wantTrueWaits(t, harness.TwoRanks(t, program, "5", "60", "doze").Env("TSAN_OPTIONS=report_bugs=0"))
}

func TestASuspendedJobIsNotJudged(t *testing.T) {
	cmd := harness.TwoRanks(t, "sh", "-c", `echo ready; exec "$0" 1 60`, harness.OpenMPI4.Uneven(t))
	read := harness.Summarized(t, cmd)
	job := cmd.Start()
	job.AwaitStdout("ready", 2)
	job.Signal(syscall.SIGTSTP)
	time.Sleep(2 * time.Second)
	job.Signal(syscall.SIGCONT)
	result := job.Wait().WantStatus(0).WantStderr("cannot judge", "suspension")
	if summary := read(); summary.Found() != "" || summary.Ranks[0].MPI != nil {
		t.Errorf("want no finding, and null for the time in MPI\n%s", result)
	}
}

func TestFortranAndPythonAreTimed(t *testing.T) {
	for _, compiler := range []string{"mpif90.openmpi", "mpif90.mpich"} {
		program := harness.Compile(t, compiler, "tests/testdata/mpi/uneven.f90")
		wantTrueWaits(t, harness.TwoRanks(t, program))
		wantTrueWaits(t, harness.TwoRanks(t, program, "polls"))
	}
	for _, how := range []string{"block", "test", "doze"} {
		wantTrueWaits(t, harness.TwoRanks(t,
			testenv.Need(t, "/usr/bin/python3"), harness.Path("tests/testdata/mpi/uneven.py"), how))
	}
}

func TestWhatOnlyLooksLikeAWaitIsNoImbalance(t *testing.T) {
	program := harness.OpenMPI4.Compile(t, "lookalikes")
	for how, verdict := range map[string]string{
		"jump": "No findings", "rest": "idle-cores", "thread": "cannot judge", "slow-loop": "cannot judge",
	} {
		result, summary := summarized(t, harness.TwoRanks(t, program, how))
		if result.WantStatus(0).WantStderr(verdict); strings.Contains(summary.Found(), "imbalance") {
			t.Errorf("the ranks had equal work\n%s", result)
		}
	}
}

func TestABalancedJobDrawsNoFinding(t *testing.T) {
	harness.TwoRanks(t, "--summary", harness.OpenMPI4.Uneven(t), "1", "150").Run().
		WantStatus(0).WantStderr("No findings")
}

func TestWaitsInOpenMPAreTrue(t *testing.T) {
	for _, compiler := range []string{"gcc", "clang"} {
		program := harness.Compile(t, compiler, "tests/testdata/idle_team.c", "-fopenmp")
		for _, how := range []string{"even", "serial", "uneven", "critical", "tasks"} {
			result, summary := summarized(t, harness.TwoPlaces(t, program, how))
			var truth float64
			_, err := fmt.Sscanf(result.WantStatus(0).Stdout, "openmp %f", &truth)
			if rank := summary.Ranks[0]; err != nil || !isNear(rank.OpenMP, truth) || !isNear(rank.MPI, 0) {
				t.Errorf("%s: the summary is more than 5 points from the truth\n%s", compiler, result)
			}
		}
	}
}

func TestCallsAreTimedHoweverTheyAreBound(t *testing.T) {
	testenv.Need(t, "mold")
	for _, flags := range []string{
		"-Wl,-z,lazy", "-Wl,-z,relro,-z,now -fno-plt", "-Wl,-z,lazy -no-pie -fno-pie", "-Wl,-z,lazy -fuse-ld=mold",
		"-Wl,-z,lazy,-z,noseparate-code",
	} {
		harness.WantCallsOfStandInTimed(t, "gcc", nil, strings.Fields(flags), func(program string) *harness.Cmd {
			return harness.OneRank(t, program)
		})
	}
	host := harness.Compile(t, "gcc", "tests/testdata/calls/host.c")
	for _, flags := range []string{"-shared -fPIC", "-shared -fPIC -nostartfiles -Wl,-z,now"} {
		harness.WantCallsOfStandInTimed(t, "gcc", nil, strings.Fields(flags), func(library string) *harness.Cmd {
			return harness.OneRank(t, "sh", "-c", `"$@"; exit`, "sh", host, library)
		})
	}
	// To profile a library, the loader binds every file lazily, even if it then makes the file's slots read-only.
	harness.WantCallsOfStandInTimed(t, "gcc", nil, []string{"-Wl,-z,relro,-z,now"}, func(program string) *harness.Cmd {
		return harness.OneRank(t, "env", "LD_PROFILE=libm.so.6", "LD_PROFILE_OUTPUT="+t.TempDir(), program)
	})
}

func TestACallReachesWhatTheLoaderWouldChoose(t *testing.T) {
	library := func(name string, needs ...string) string {
		return harness.Compile(t, "gcc", "tests/testdata/calls/"+name+".c",
			append(needs, "-shared", "-fPIC", "-Wl,-z,lazy")...)
	}
	host := harness.Compile(t, "gcc", "tests/testdata/calls/host.c")
	harness.OneRank(t, host, library("plugin", library("middle", library("standin")))).Flags("--summary").Run().
		WantStatus(0)
}

func TestCallsThatCannotBeWatchedLeaveTheTimesUnknown(t *testing.T) {
	standIn := harness.Compile(t, "gcc", "tests/testdata/calls/standin.c", "-shared", "-fPIC")
	plugin := harness.Compile(t, "gcc", "tests/testdata/calls/caller.c", harness.Path("tests/testdata/calls/standin.c"),
		"-shared", "-fPIC", "-nostartfiles")
	host := harness.Compile(t, "gcc", "tests/testdata/calls/host.c", "-DSTARTS_MPI", standIn)
	result, summary := summarized(t, harness.OneRank(t, host, plugin))
	if result.WantStatus(0); summary.Ranks[0].MPI != nil {
		t.Errorf("want null for the time in MPI\n%s", result)
	}
}

func TestValgrindFindsNoErrorInLoadingTheModules(t *testing.T) {
	harness.TwoRanks(t, "--lend", "--summary", testenv.Need(t, "valgrind"), "-q", "--error-exitcode=9", "true").Run().
		WantStatus(0)
}

func TestWithoutTheLibraryTheBalanceIsNotJudged(t *testing.T) {
	static := harness.Compile(t, "gcc", "tests/testdata/idle_team.c", "-fopenmp", "-static")
	for _, line := range [][]string{{static, "even"}, {"--no-preload", harness.OpenMPI4.Uneven(t), "9"}} {
		result, summary := summarized(t, harness.TwoRanks(t, line...))
		result.WantStatus(0).WantStderr("cannot judge the balance")
		if summary.Ranks[0].MPI != nil {
			t.Errorf("want null for the time in MPI\n%s", result)
		}
	}
}

func TestAProgramThatMakesNoCallsOnlyWorks(t *testing.T) {
	result, summary := summarized(t, harness.OneRank(t, "sh", "-c", "while :; do :; done").Flags("--timeout", "1"))
	if !isNear(summary.Ranks[0].Work, 1) {
		t.Errorf("want all the time as work\n%s", result)
	}
}

// Rank 1 is inside its first reduction from start to end.
func TestAWaitThatNeverEndsIsCountedAndLeavesTheStackAsItIs(t *testing.T) {
	program := harness.OpenMPI4.CompileFile(t, "tests/testdata/mpi/uneven.c", "-g", "-fopenmp")
	cmd := harness.TwoRanks(t, "--timeout", "2", "--get-stack-traces").
		Then(program, "1000000000", "1", "block", "100000000000")
	result, summary := summarized(t, cmd)
	if mpi := summary.Ranks[1].MPI; mpi == nil || *mpi < 0.9 {
		t.Errorf("want rank 1 in MPI throughout\n%s", result)
	}
	if result.WantStderr("MPI_Allreduce"); strings.Contains(result.Stderr, "thunk") {
		t.Errorf("the stack shows gorun's own frames\n%s", result)
	}
}

func TestModulesAreLoadedOnlyOnRequest(t *testing.T) {
	for flags, want := range map[string]string{
		"--verify": "", "--summary": "calls summary", "--lend": "calls lend", "--lend --summary": "calls lend summary",
	} {
		const list = `[ $GORUN_RANK = 1 ] || sed -n 's/.*libgorun-\(.*\)\.so$/\1/p' /proc/self/maps | sort -u | xargs`
		result := harness.TwoRanks(t, "sh", "-c", list).Flags(strings.Fields(flags)...).Run().WantStatus(0)
		if result.Stdout != want+"\n" {
			t.Errorf("want the modules %q\n%s", want, result)
		}
	}
}
