package openmp

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

func checkStepsOfEachRuntime(t *testing.T, cases ...harness.StepsCase) {
	t.Helper()
	harness.ForEachStepsProgram(t, func(t *testing.T, program string) { harness.CheckSteps(t, program, cases...) })
}

func TestWhatIsNotOpenMPsHasTheRanksCPUs(t *testing.T) {
	checkStepsOfEachRuntime(t, harness.EveryKind,
		harness.Steps("pool pthread fork system team", "pool 2, pthread 2, fork 2, system 2, "+harness.PinnedTeam),
		harness.Steps("team in_thread pool pthread vfork", harness.PinnedTeam+", pool 2, pthread 2, vfork 2"),
		harness.Steps("team failed_exec team", harness.PinnedTeam+", "+harness.PinnedTeam))
}

func TestNoPreloadLeavesEverythingOnOpenMPsFirstPlace(t *testing.T) {
	confined := harness.Steps("team pool pthread system", harness.PinnedTeam+", pool 1, pthread 1, system 1")
	harness.ForEachStepsProgram(t, func(t *testing.T, program string) {
		confined.Check(t, harness.TwoPlaces(t, "--no-preload", program)).WantSilence()
		confined.Check(t, harness.TwoPlaces(t, harness.Binary(t), "-np", "1", "--use-hwthread-cpus",
			"--no-preload", program)).WantSilence()
	})
}

func TestWhatForksAndExecsHandsOnTheOpenMPPlaces(t *testing.T) {
	harness.ForEachStepsProgram(t, func(t *testing.T, program string) {
		for _, front := range [][]string{
			{"sh", "-c", `"$0" "$@"; exit $?`}, {"bash", "-c", `"$0" self >/dev/null; ("$0" "$@") | cat`},
			{"env", "A=b"}, {"timeout", harness.Forever},
		} {
			harness.SomeKinds.Check(t, harness.TwoPlaces(t, append(front, program)...)).WantSilence()
		}
		harness.CheckSteps(t, program, harness.Steps("team in_exec team pthread",
			harness.PinnedTeam+", "+harness.PinnedTeam+", pthread 2"))
	})
}

func TestOpenMPWorkersOfOneRankDoNotShareItsFirstPlace(t *testing.T) {
	harness.ForEachStepsProgram(t, func(t *testing.T, program string) {
		harness.CheckSteps(t, program, harness.Steps("team in_spawn team self",
			harness.PinnedTeam+", "+harness.FloatingTeam+", self 2"))
		const both = `"$0" team await_reader | { head -n 1; "$0" "$@"; }`
		harness.Steps("team self", harness.PinnedTeam+", "+harness.FloatingTeam+", self 2").
			Check(t, harness.TwoPlaces(t, "sh", "-c", both, program))
	})
}

func TestAnOpenMPTeamOfAnotherThreadIsNotConfined(t *testing.T) {
	harness.CheckSteps(t, harness.CompileSteps(t, harness.Libgomp), harness.TwoTeams,
		harness.Steps("in_thread team pthread", harness.PinnedTeam+", pthread 2"))
}

// In ownMasks the program reads the mask that OpenMP chose, and sets that very mask again. Set for a new thread or
// child, the mask holds. Set for the thread that has it already, it changes nothing.
var ownMasks = []harness.StepsCase{
	harness.Steps("team bound_pthread bound_vfork vfork",
		harness.PinnedTeam+", bound_pthread 1, bound_vfork 1, vfork 2"),
	harness.Steps("team bind pthread fork vfork system", harness.PinnedTeam+", pthread 2, fork 2, vfork 2, system 2"),
	harness.Steps("team pthread_bind pthread posix_spawn", harness.PinnedTeam+", pthread 2, posix_spawn 2"),
	harness.Steps("team in_fork bind_here pthread system", harness.PinnedTeam+", pthread 1, system 1"),
}

func TestAMaskThatAnOpenMPProgramSetsIsKept(t *testing.T) {
	checkStepsOfEachRuntime(t, ownMasks...)
	harness.CheckSteps(t, harness.CompileSteps(t, harness.Libgomp),
		harness.Steps("in_fork bind_here team", "team 1+1=1"))
}

func TestAThreadBesideOpenMPKeepsItsAttributes(t *testing.T) {
	checkStepsOfEachRuntime(t, harness.Steps("team stack_size own_stack default_stack default_mask default_mask team",
		harness.PinnedTeam+", stack_size 2, own_stack 2, default_stack 2, default_mask 1, default_mask 1, "+
			harness.PinnedTeam))
}

func TestSavingAndRestoringAMaskKeepsTheOpenMPPlace(t *testing.T) {
	checkStepsOfEachRuntime(t, harness.Steps("team visit visit_nested count_cores team pthread",
		harness.PinnedTeam+", "+harness.PinnedTeam+", pthread 2"),
		harness.Steps("count_cores visit team system", harness.PinnedTeam+", system 2"))
}

func TestAnOpenMPRuntimeThatStartsAgainFindsItsPlaces(t *testing.T) {
	checkStepsOfEachRuntime(t, harness.Steps("team restart team pthread",
		harness.PinnedTeam+", "+harness.PinnedTeam+", pthread 2"))
}

func TestAScriptsOwnOpenMPBindingHolds(t *testing.T) {
	harness.ForEachOpenMPRuntime(t, func(t *testing.T, rank harness.OpenMPRank) {
		harness.TwoPlaces(t, "env", "GOMP_CPU_AFFINITY="+rank.Second+","+rank.First, rank.Probe).Run().
			WantMasks(harness.Masks{{rank.Second, rank.First}}).WantSilence()
	})
}

func TestAnOpenMPRegionIsToldItsTrueMasks(t *testing.T) {
	checkStepsOfEachRuntime(t, harness.Steps("team_asks pool self team_asks",
		"team_asks 1+1=2, pool 2, self 1, team_asks 1+1=2"))
}

func TestARenamedOpenMPRuntimeIsKnown(t *testing.T) {
	harness.ForEachStepsProgram(t, func(t *testing.T, program string) {
		loaded := strings.Fields(harness.Command(t, "ldd", program).Run().WantStatus(0).Stdout)
		at := slices.IndexFunc(loaded, func(word string) bool {
			return filepath.IsAbs(word) && strings.Contains(filepath.Base(word), "omp.so")
		})
		if at < 0 {
			t.Fatalf("no runtime among %q", loaded)
		}
		// The copy keeps its soname, and so stands in for the original.
		for _, name := range []string{"libgomp-a34b3233.so.1", "libparallel.so"} {
			renamed := harness.CopyFile(t, loaded[at], filepath.Join(t.TempDir(), name))
			harness.EveryKind.Check(t, harness.TwoPlaces(t, "-x", "LD_PRELOAD="+renamed, program))
		}
	})
}

func TestAStaticallyLinkedOpenMPRuntimeIsKnown(t *testing.T) {
	program := harness.CompileSteps(t, harness.Libgomp, "-l:libgomp.a", "-Wl,--as-needed")
	if loaded := harness.Command(t, "ldd", program).Run(); strings.Contains(loaded.Stdout, "libgomp") {
		t.Fatalf("the runtime is not static\n%s", loaded)
	}
	harness.CheckSteps(t, program, harness.SomeKinds, harness.Steps("team_asks system", "team_asks 1+1=2, system 2"),
		harness.Steps("team in_spawn self", harness.PinnedTeam+", self 2"))
	harness.CheckSteps(t, program, ownMasks...)
}

func TestAnUnknownOpenMPRuntimeLosesNoPin(t *testing.T) {
	built := harness.Compile(t, "gcc", "tests/testdata/runtime.c", "-shared", "-fPIC", "-pthread")
	program := harness.CompileSteps(t, harness.Libgomp, "-Wl,--as-needed", built)
	if loaded := harness.Command(t, "ldd", program).Run(); strings.Contains(loaded.Stdout, "libgomp") {
		t.Fatalf("the stand-in is not used\n%s", loaded)
	}
	harness.CheckSteps(t, program, harness.EveryKind,
		harness.Steps("team in_spawn team", harness.PinnedTeam+", "+harness.PinnedTeam))
}

func TestAThreadThatMovesBeforeMainLeavesTheOpenMPTeamAlone(t *testing.T) {
	// The loader initialises the last library first.
	prober := harness.Compile(t, "gcc", "tests/testdata/prober.c", "-shared", "-fPIC", "-pthread")
	harness.CheckSteps(t, harness.CompileSteps(t, harness.Libgomp, "-Wl,--no-as-needed", "-lgomp", prober),
		harness.EveryKind)
}

func TestAForkedChildCanUseOpenMP(t *testing.T) {
	checkStepsOfEachRuntime(t, harness.Steps("in_fork self", "self 2"))
	harness.CheckSteps(t, harness.CompileSteps(t, harness.Libgomp), harness.Steps("in_fork team", harness.FloatingTeam))
	harness.CheckSteps(t, harness.CompileSteps(t, harness.LibompUnderTest(t)),
		harness.Steps("team in_fork team pthread", harness.PinnedTeam+", "+harness.FloatingTeam+", pthread 2"),
		harness.Steps("team in_fork team in_fork team",
			harness.PinnedTeam+", "+harness.FloatingTeam+", "+harness.FloatingTeam),
		harness.Steps("team in_thread in_fork team", harness.PinnedTeam+", "+harness.FloatingTeam))
}

func TestAnOpenMPProgramsChildOfVforkMakesOnlySafeCalls(t *testing.T) {
	for _, runtime := range harness.OpenMPRuntimes(t) {
		program := runtime.Compile(t, "tests/testdata/vfork.c", "-rdynamic")
		harness.TwoPlaces(t, program, "true").Run().WantStatus(0).WantSilence()
	}
}

func TestExecPreloadsTheLibrary(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	harness.ForEachStepsProgram(t, func(t *testing.T, program string) {
		exec := func(args ...string) *harness.Cmd {
			return harness.FluxRank(t, 0, cpus.Both(), append([]string{"exec", "--use-hwthread-cpus"}, args...)...).
				Env("FLUX_JOB_SIZE=1")
		}
		harness.EveryKind.Check(t, exec(program)).WantSilence()
		harness.Steps("team pthread", harness.PinnedTeam+", pthread 1").Check(t, exec("--no-preload", program))
	})
}

func TestARemoteAgentPreloadsTheLibrary(t *testing.T) {
	hosts := harness.NewTwoHosts(t)
	cpusOfA := filepath.Join(hosts.Dir, harness.HostA+".cpus")
	if err := os.WriteFile(cpusOfA, []byte(hosts.CPUs.Both()), 0o600); err != nil {
		t.Fatal(err)
	}
	program := harness.CompileSteps(t, harness.Libgomp)
	harness.EveryKind.Check(t, hosts.GorunOn(harness.HostA, "-np", "1", "--use-hwthread-cpus", program)).WantSilence()
}

func TestABinaryWithoutTheLibrarySaysSoOnceWhereItMatters(t *testing.T) {
	bare := harness.CopyFile(t, harness.Binary(t), filepath.Join(t.TempDir(), "bin/gorun"))
	program := harness.CompileSteps(t, harness.Libgomp)
	harness.Steps("team pthread", harness.PinnedTeam+", pthread 1").Check(t, harness.TwoPlacesUnder(t, bare, program)).
		WantMessages(1).WantStderr("libgorun.so", "confined to one core")
	harness.Command(t, bare, "-np", "2", "--use-hwthread-cpus", "-u", "true").Run().
		WantStatus(0).WantMessages(1).WantStderr("libgorun.so", "buffering")

	for _, args := range [][]string{{"true"}, {"--no-preload", program, "self"}} {
		harness.TwoPlacesUnder(t, bare, args...).Run().WantStatus(0).WantSilence()
	}
	onePlace := harness.Command(t, bare, "-np", "1", "--map-by", "ppr:1:node:pe=1", "--use-hwthread-cpus", program)
	harness.Steps("pthread", "pthread 1").Check(t, onePlace).WantSilence()

	// Without the library, gorun must keep libomp 14 from crashing after a fork in another way.
	harness.Steps("team fork", harness.PinnedTeam+", fork 1").
		Check(t, harness.TwoPlacesUnder(t, bare, harness.CompileSteps(t, harness.Libomp)))
}
