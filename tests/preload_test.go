package tests

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

// What steps.c prints for a team of two.
const (
	pinnedTeam   = "team 1+1=2"
	floatingTeam = "team 2+2=2"
)

// A stepsCase is the arguments of steps.c, and the lines that it must print, joined by commas.
type stepsCase struct{ steps, want string }

// everyKind starts each kind of thread and child between two parallel regions.
var everyKind = stepsCase{
	"team pool pthread thrd fork vfork posix_spawn system popen team",
	pinnedTeam + ", pool 2, pthread 2, thrd 2, fork 2, vfork 2, posix_spawn 2, system 2, popen 2, " + pinnedTeam,
}

// someKinds is for runs that are slow.
var someKinds = stepsCase{"team pthread fork team", pinnedTeam + ", pthread 2, fork 2, " + pinnedTeam}

var twoTeams = stepsCase{"team in_thread team", pinnedTeam + ", " + floatingTeam}

func compileSteps(t *testing.T, runtime harness.Runtime, flags ...string) string {
	t.Helper()
	return runtime.Compile(t, "tests/testdata/steps.c", append([]string{"-pthread"}, flags...)...)
}

func forEachStepsProgram(t *testing.T, body func(t *testing.T, program string)) {
	t.Helper()
	for _, runtime := range openMPRuntimes(t) {
		t.Run(runtime.Name, func(t *testing.T) { body(t, compileSteps(t, runtime)) })
	}
}

// twoPlaces prepares one rank that has two places of one CPU each.
func twoPlaces(t *testing.T, args ...string) *harness.Cmd {
	t.Helper()
	return twoPlacesUnder(t, harness.Binary(t), args...)
}

func twoPlacesUnder(t *testing.T, launcher string, args ...string) *harness.Cmd {
	t.Helper()
	cpus := newOpenMPRank(t, harness.Libgomp)
	return harness.Command(t, launcher, args...).
		Flags("-np", "1", "--map-by", "ppr:1:node:pe=2", "--use-hwthread-cpus", "--cpu-set", "os:"+cpus.both())
}

// check runs a command that ends with the program.
func (c stepsCase) check(t *testing.T, cmd *harness.Cmd) harness.Result {
	t.Helper()
	result := cmd.Then(strings.Fields(c.steps)...).Run().WantStatus(0)
	if want := strings.ReplaceAll(c.want, ", ", "\n") + "\n"; result.Stdout != want {
		t.Errorf("want\n%s%s", want, result)
	}
	return result
}

func wantSilence(t *testing.T, result harness.Result) {
	t.Helper()
	if result.Stderr != "" {
		t.Errorf("want nothing on stderr\n%s", result)
	}
}

func checkSteps(t *testing.T, program string, cases ...stepsCase) {
	t.Helper()
	for _, c := range cases {
		wantSilence(t, c.check(t, twoPlaces(t, program)))
	}
}

func checkStepsOfEachRuntime(t *testing.T, cases ...stepsCase) {
	t.Helper()
	forEachStepsProgram(t, func(t *testing.T, program string) { checkSteps(t, program, cases...) })
}

func copyFile(t *testing.T, from, to string) string {
	t.Helper()
	harness.Command(t, "install", "-D", from, to).Run().WantStatus(0)
	return to
}

func TestWhatIsNotOpenMPsHasTheRanksCPUs(t *testing.T) {
	checkStepsOfEachRuntime(t, everyKind,
		stepsCase{"pool pthread fork system team", "pool 2, pthread 2, fork 2, system 2, " + pinnedTeam},
		stepsCase{"team in_thread pool pthread vfork", pinnedTeam + ", pool 2, pthread 2, vfork 2"},
		stepsCase{"team failed_exec team", pinnedTeam + ", " + pinnedTeam})
}

func TestNoPreloadLeavesEverythingOnOpenMPsFirstPlace(t *testing.T) {
	confined := stepsCase{"team pool pthread system", pinnedTeam + ", pool 1, pthread 1, system 1"}
	forEachStepsProgram(t, func(t *testing.T, program string) {
		wantSilence(t, confined.check(t, twoPlaces(t, "--no-preload", program)))
		wantSilence(t, confined.check(t, twoPlaces(t, harness.Binary(t), "-np", "1", "--use-hwthread-cpus",
			"--no-preload", program)))
	})
}

func TestWhatForksAndExecsHandsOnTheOpenMPPlaces(t *testing.T) {
	forEachStepsProgram(t, func(t *testing.T, program string) {
		for _, front := range [][]string{
			{"sh", "-c", `"$0" "$@"; exit $?`}, {"bash", "-c", `"$0" self >/dev/null; ("$0" "$@") | cat`},
			{"env", "A=b"}, {"timeout", forever},
		} {
			wantSilence(t, someKinds.check(t, twoPlaces(t, append(front, program)...)))
		}
		checkSteps(t, program, stepsCase{"team in_exec team pthread", pinnedTeam + ", " + pinnedTeam + ", pthread 2"})
	})
}

func TestOpenMPWorkersOfOneRankDoNotShareItsFirstPlace(t *testing.T) {
	forEachStepsProgram(t, func(t *testing.T, program string) {
		checkSteps(t, program, stepsCase{"team in_spawn team self", pinnedTeam + ", " + floatingTeam + ", self 2"})
		const both = `"$0" team await_reader | { head -n 1; "$0" "$@"; }`
		stepsCase{"team self", pinnedTeam + ", " + floatingTeam + ", self 2"}.
			check(t, twoPlaces(t, "sh", "-c", both, program))
	})
}

func TestAnOpenMPTeamOfAnotherThreadIsNotConfined(t *testing.T) {
	checkSteps(t, compileSteps(t, harness.Libgomp), twoTeams,
		stepsCase{"in_thread team pthread", pinnedTeam + ", pthread 2"})
}

// ownMasks has the program read and set the very mask that OpenMP chose, which holds for a new thread or child. For
// the thread that has that mask already, it changes nothing.
var ownMasks = []stepsCase{
	{"team bound_pthread bound_vfork vfork", pinnedTeam + ", bound_pthread 1, bound_vfork 1, vfork 2"},
	{"team bind pthread fork vfork system", pinnedTeam + ", pthread 2, fork 2, vfork 2, system 2"},
	{"team pthread_bind pthread posix_spawn", pinnedTeam + ", pthread 2, posix_spawn 2"},
	{"team in_fork bind_here pthread system", pinnedTeam + ", pthread 1, system 1"},
}

func TestAMaskThatAnOpenMPProgramSetsIsKept(t *testing.T) {
	checkStepsOfEachRuntime(t, ownMasks...)
	checkSteps(t, compileSteps(t, harness.Libgomp), stepsCase{"in_fork bind_here team", "team 1+1=1"})
}

func TestAThreadBesideOpenMPKeepsItsAttributes(t *testing.T) {
	checkStepsOfEachRuntime(t, stepsCase{"team stack_size own_stack default_stack default_mask default_mask team",
		pinnedTeam + ", stack_size 2, own_stack 2, default_stack 2, default_mask 1, default_mask 1, " + pinnedTeam})
}

func TestSavingAndRestoringAMaskKeepsTheOpenMPPlace(t *testing.T) {
	checkStepsOfEachRuntime(t, stepsCase{"team visit visit_nested count_cores team pthread",
		pinnedTeam + ", " + pinnedTeam + ", pthread 2"},
		stepsCase{"count_cores visit team system", pinnedTeam + ", system 2"})
}

func TestAnOpenMPRuntimeThatStartsAgainFindsItsPlaces(t *testing.T) {
	checkStepsOfEachRuntime(t, stepsCase{"team restart team pthread", pinnedTeam + ", " + pinnedTeam + ", pthread 2"})
}

func TestAScriptsOwnOpenMPBindingHolds(t *testing.T) {
	forEachOpenMPRuntime(t, func(t *testing.T, rank openMPRank) {
		wantSilence(t, twoPlaces(t, "env", "GOMP_CPU_AFFINITY="+rank.second+","+rank.first, rank.probe).Run().
			WantMasks(harness.Masks{{rank.second, rank.first}}))
	})
}

func TestAnOpenMPRegionIsToldItsTrueMasks(t *testing.T) {
	checkStepsOfEachRuntime(t, stepsCase{"team_asks pool self team_asks",
		"team_asks 1+1=2, pool 2, self 1, team_asks 1+1=2"})
}

func TestARenamedOpenMPRuntimeIsKnown(t *testing.T) {
	forEachStepsProgram(t, func(t *testing.T, program string) {
		loaded := strings.Fields(harness.Command(t, "ldd", program).Run().WantStatus(0).Stdout)
		at := slices.IndexFunc(loaded, func(word string) bool {
			return filepath.IsAbs(word) && strings.Contains(filepath.Base(word), "omp.so")
		})
		if at < 0 {
			t.Fatalf("no runtime among %q", loaded)
		}
		// The copy keeps its soname, and so stands in for the original.
		for _, name := range []string{"libgomp-a34b3233.so.1", "libparallel.so"} {
			renamed := copyFile(t, loaded[at], filepath.Join(t.TempDir(), name))
			everyKind.check(t, twoPlaces(t, "-x", "LD_PRELOAD="+renamed, program))
		}
	})
}

func TestAStaticallyLinkedOpenMPRuntimeIsKnown(t *testing.T) {
	program := compileSteps(t, harness.Libgomp, "-l:libgomp.a", "-Wl,--as-needed")
	if loaded := harness.Command(t, "ldd", program).Run(); strings.Contains(loaded.Stdout, "libgomp") {
		t.Fatalf("the runtime is not static\n%s", loaded)
	}
	checkSteps(t, program, someKinds, stepsCase{"team_asks system", "team_asks 1+1=2, system 2"},
		stepsCase{"team in_spawn self", pinnedTeam + ", self 2"})
	checkSteps(t, program, ownMasks...)
}

func TestAnUnknownOpenMPRuntimeLosesNoPin(t *testing.T) {
	built := harness.Compile(t, "gcc", "tests/testdata/runtime.c", "-shared", "-fPIC", "-pthread")
	program := compileSteps(t, harness.Libgomp, "-Wl,--as-needed", built)
	if loaded := harness.Command(t, "ldd", program).Run(); strings.Contains(loaded.Stdout, "libgomp") {
		t.Fatalf("the stand-in is not used\n%s", loaded)
	}
	checkSteps(t, program, everyKind, stepsCase{"team in_spawn team", pinnedTeam + ", " + pinnedTeam})
}

func TestAThreadThatMovesBeforeMainLeavesTheOpenMPTeamAlone(t *testing.T) {
	// The loader initialises the last library first.
	prober := harness.Compile(t, "gcc", "tests/testdata/prober.c", "-shared", "-fPIC", "-pthread")
	checkSteps(t, compileSteps(t, harness.Libgomp, "-Wl,--no-as-needed", "-lgomp", prober), everyKind)
}

func TestAForkedChildCanUseOpenMP(t *testing.T) {
	checkStepsOfEachRuntime(t, stepsCase{"in_fork self", "self 2"})
	checkSteps(t, compileSteps(t, harness.Libgomp), stepsCase{"in_fork team", floatingTeam})
	checkSteps(t, compileSteps(t, libomp(t)),
		stepsCase{"team in_fork team pthread", pinnedTeam + ", " + floatingTeam + ", pthread 2"},
		stepsCase{"team in_fork team in_fork team", pinnedTeam + ", " + floatingTeam + ", " + floatingTeam},
		stepsCase{"team in_thread in_fork team", pinnedTeam + ", " + floatingTeam})
}

func TestAnOpenMPProgramsChildOfVforkMakesOnlySafeCalls(t *testing.T) {
	for _, runtime := range openMPRuntimes(t) {
		program := runtime.Compile(t, "tests/testdata/vfork.c", "-rdynamic")
		wantSilence(t, twoPlaces(t, program, "true").Run().WantStatus(0))
	}
}

func TestExecPreloadsTheLibrary(t *testing.T) {
	cpus := newOpenMPRank(t, harness.Libgomp)
	forEachStepsProgram(t, func(t *testing.T, program string) {
		exec := func(args ...string) *harness.Cmd {
			return fluxRank(t, 0, cpus.both(), append([]string{"exec", "--use-hwthread-cpus"}, args...)...).
				Env("FLUX_JOB_SIZE=1")
		}
		wantSilence(t, everyKind.check(t, exec(program)))
		stepsCase{"team pthread", pinnedTeam + ", pthread 1"}.check(t, exec("--no-preload", program))
	})
}

func TestARemoteAgentPreloadsTheLibrary(t *testing.T) {
	hosts := newTwoHosts(t)
	if err := os.WriteFile(filepath.Join(hosts.dir, hostA+".cpus"), []byte(hosts.cpus.both()), 0o600); err != nil {
		t.Fatal(err)
	}
	program := compileSteps(t, harness.Libgomp)
	wantSilence(t, everyKind.check(t, hosts.gorunOn(hostA, "-np", "1", "--use-hwthread-cpus", program)))
}

func TestABinaryWithoutTheLibrarySaysSoOnceWhereItMatters(t *testing.T) {
	bare := copyFile(t, harness.Binary(t), filepath.Join(t.TempDir(), "bin/gorun"))
	program := compileSteps(t, harness.Libgomp)
	stepsCase{"team pthread", pinnedTeam + ", pthread 1"}.check(t, twoPlacesUnder(t, bare, program)).
		WantMessages(1).WantStderr("libgorun.so", "confined to one core")
	harness.Command(t, bare, "-np", "2", "--use-hwthread-cpus", "-u", "true").Run().
		WantStatus(0).WantMessages(1).WantStderr("libgorun.so", "buffering")

	for _, args := range [][]string{{"true"}, {"--no-preload", program, "self"}} {
		wantSilence(t, twoPlacesUnder(t, bare, args...).Run().WantStatus(0))
	}
	onePlace := harness.Command(t, bare, "-np", "1", "--map-by", "ppr:1:node:pe=1", "--use-hwthread-cpus", program)
	wantSilence(t, stepsCase{"pthread", "pthread 1"}.check(t, onePlace))

	// libomp 14 needs another cure then.
	stepsCase{"team fork", pinnedTeam + ", fork 1"}.check(t, twoPlacesUnder(t, bare, compileSteps(t, harness.Libomp)))
}
