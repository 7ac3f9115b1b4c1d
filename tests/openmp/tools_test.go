package openmp

import (
	"testing"

	"gorun/tests/internal/harness"
)

func TestOpenMPRanksKeepTheirCPUsUnderAProfilerInAScript(t *testing.T) {
	const script = `"$0" -c N:0 -g L2 "$@"; exit $?`
	harness.ForEachOpenMPRuntime(t, func(t *testing.T, rank harness.OpenMPRank) {
		job := func(args ...string) harness.Result {
			return harness.Gorun(t, "-np", "2", "--map-by", "hwthread", "--cpu-set", "os:"+rank.Both()).Then(args...).
				Run().WantStatus(0)
		}
		kept := harness.Masks{{rank.First}, {rank.Second}}
		job("sh", "-c", script, harness.Likwid, rank.Probe).WantMasks(kept).WantSilence()
		job("sh", "-c", script, harness.Likwid, "nice", rank.Probe).WantMasks(kept).WantSilence()
		job("--no-preload", harness.Likwid, rank.Probe).WantMasks(kept)
		job("sh", "-c", script, harness.Likwid, "env", "-i", "nproc").WantLines("1", "1")
		unguarded := job("--no-guard", "sh", "-c", script, harness.Likwid, "env", "-i", "nproc")
		if unguarded.Stdout == "1\n1\n" {
			t.Errorf("the stand-in does no harm\n%s", unguarded)
		}
		// A thread count or a mask that the script itself has set holds, whether it was set before the profiler or
		// behind it.
		job("env", "OMP_NUM_THREADS=2", "sh", "-c", script, harness.Likwid, rank.Probe).
			WantMasks(harness.Masks{{rank.First, rank.First}, {rank.Second, rank.Second}})
		moved := harness.Masks{{rank.Second}, {rank.Second}}
		job("taskset", "-c", rank.Second, "sh", "-c", script, harness.Likwid, rank.Probe).WantMasks(moved)
		job("sh", "-c", script, harness.Likwid, "taskset", "-c", rank.Second, rank.Probe).WantMasks(moved)

		harness.FluxRank(t, 0, rank.First, "exec", "sh", "-c", script, harness.Likwid, rank.Probe).
			Env("FLUX_JOB_SIZE=1").Run().WantMasks(harness.Masks{{rank.First}})
	})
}

func TestAnOpenMPTeamIsPinnedBehindATracerOfThreads(t *testing.T) {
	tracer := harness.Compile(t, "gcc", "tests/testdata/tracer.c", "-shared", "-fPIC")
	harness.ForEachStepsProgram(t, func(t *testing.T, program string) {
		poolFirst := harness.Steps("pool pthread team", "pool 2, pthread 2, "+harness.PinnedTeam)
		for _, c := range []harness.StepsCase{harness.EveryKind, poolFirst, harness.TwoTeams} {
			c.Check(t, harness.TwoPlaces(t, "-x", "LD_PRELOAD="+tracer, program))
		}
	})
	// clang puts its sanitizers into the program in the same way.
	sanitized := harness.CompileSteps(t, harness.Libgomp, "-fsanitize=address", "-static-libasan")
	harness.CheckSteps(t, sanitized, harness.SomeKinds, harness.TwoTeams,
		harness.Steps("team bind pthread", harness.PinnedTeam+", pthread 2"))
}
