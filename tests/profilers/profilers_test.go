//go:build system

package profilers

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gorun/internal/lists"
	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// These keep the libraries' traffic on this machine, and let ranks and threads that share a CPU take turns.
var quiet = []string{
	"OMPI_MCA_btl=self,vader", "OMPI_MCA_pml=ob1", "OMPI_MCA_mpi_yield_when_idle=1", "UCX_TLS=self,sm",
	"OMP_WAIT_POLICY=passive",
}

func compile(t *testing.T, mpi harness.MPILibrary, flags ...string) string {
	t.Helper()
	return mpi.CompileFile(t, "tests/testdata/mpi/profiled.c", append([]string{"-g", "-fopenmp"}, flags...)...)
}

// onHWThreads prepares a job whose ranks take two hwthreads in turn.
func onHWThreads(t *testing.T, dir string, args ...string) *harness.Cmd {
	t.Helper()
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	return harness.Gorun(t, args...).Dir(dir).Env(quiet...).Flags("--cpu-set", "os:"+cpus.Both(),
		"--map-by", "hwthread:oversubscribe", "--bind-to", "hwthread:overload-allowed")
}

// plannedMasks returns the masks of such a job without a tool, if each rank is a program of its own.
func plannedMasks(t *testing.T, ranks int) harness.Masks {
	t.Helper()
	programs := slices.Repeat([]string{":", "-np", "1", harness.Libgomp.Probe(t)}, ranks)
	return onHWThreads(t, t.TempDir(), programs[1:]...).Run().WantStatus(0).Masks()
}

// ofGorun matches a process of gorun's, its Go code, and a finding of valgrind's whose innermost frame is the
// library's, or whose block the library has allocated.
var ofGorun = regexp.MustCompile(`gorun-role|/gorun["' \n]|runtime\.(main|mstart)|` +
	` at 0x.*(alloc.*\n.* by 0x.*)?/preload/\w+\.c`)

// report returns what a tool has to say in a directory, which must be nothing about gorun.
func (tool tool) report(t *testing.T, dir, name, program string) string {
	t.Helper()
	text := harness.Command(t, "sh", "-c", named(tool.read, name), program).Dir(dir).Run().WantStatus(0).Stdout
	if at := ofGorun.FindStringIndex(text); at != nil {
		t.Errorf("%s has measured gorun:\n%.1000s", name, text[max(at[0]-200, 0):])
	}
	return text
}

// Each of the job's three ranks has the tool in another position.
func TestToolsMeasureTheProgramWhereverTheyStand(t *testing.T) {
	forEachTool(t, func(t *testing.T, tool tool) {
		dir, program := t.TempDir(), compile(t, tool.mpi, tool.flags...)
		script := harness.WriteFile(t, dir, "profile.sh", tool.into("script")+` "$@"`+"\n")
		onHWThreads(t, dir, "--wrap", tool.into("wrap"), "-np", "1", program).
			Then(":", "-np", "1").Then(strings.Fields(tool.into("typed"))...).Then(program).
			Then(":", "-np", "1", "sh", script, program).
			Run().WantStatus(0).WantMessages(0).WantMasks(plannedMasks(t, 3))
		for _, name := range []string{"wrap", "typed", "script"} {
			if report := tool.report(t, dir, name, program); !regexp.MustCompile(tool.shows).MatchString(report) {
				t.Errorf("the report %q does not match %s:\n%.3000s", name, tool.shows, report)
			}
		}
	})
}

// Many tools wrap the same functions of libc as the library does.
func TestThreadsAndChildrenKeepTheirMasksUnderEveryTool(t *testing.T) {
	forEachTool(t, func(t *testing.T, tool tool) {
		want := []string{harness.PinnedTeam, "pthread 2", "popen 2", "fork 2", "posix_spawn 2"}
		if strings.HasPrefix(tool.name, "eztrace") {
			// Its MPI modules need an MPI program. It leaves a child, which the last steps would wait for as their own.
			tool.command, want = "eztrace -t posixio", want[:3]
		}
		want = append(want, harness.PinnedTeam)
		stepOf := func(line string) string { step, _, _ := strings.Cut(line, " "); return step }
		steps := lists.Map(want, stepOf)
		dir, program := t.TempDir(), harness.CompileSteps(t, harness.Libgomp, tool.flags...)
		result := harness.TwoPlaces(t, "--wrap", tool.into("report"), program).Then(steps...).
			Dir(dir).Env(quiet...).Run().WantStatus(0).WantMessages(0)
		got := slices.DeleteFunc(strings.Split(result.Stdout, "\n"), func(line string) bool {
			return !slices.Contains(steps, stepOf(line)) // the tool may print too
		})
		if !slices.Equal(got, want) {
			t.Errorf("want %q\n%s", want, result)
		}
		if strings.HasPrefix(tool.command, valgrind) { // which follows the fork
			tool.report(t, dir, "report", program)
		}
	})
}

// Without the library, a copy of gorun goes behind other wrappers.
func TestNoToolMeasuresTheGuard(t *testing.T) {
	for _, tool := range tools {
		line := harness.Gorun(t, "-np", "1", "--no-preload", "--wrap", "echo "+tool.into("report"), "true").Run()
		// gprof's variable starts nothing in a program that was not built for it.
		if guarded := strings.Contains(line.WantStatus(0).Stdout, "gorun-role"); guarded != (tool.name == "gprof") {
			t.Errorf("%s would run as %s", tool.name, line.Stdout)
		}
	}
}

func TestAPreloadedProfilerMayBeNamedInTheEnvironment(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "google-pprof")
	const library = "LD_PRELOAD=libtcmalloc.so.4"
	program := compile(t, mpich)
	for way, c := range map[string]struct{ env, first, second []string }{
		"-x": {
			first:  []string{"-x", library, "-x", "HEAPPROFILE=first"},
			second: []string{"-x", library, "-x", "HEAPPROFILE=second"},
		},
		"before gorun": {env: []string{library, "HEAPPROFILE=heap"}},
	} {
		dir := t.TempDir()
		onHWThreads(t, dir, c.first...).Then("-np", "1", program, ":").Then(c.second...).Then("-np", "1", program).
			Env(c.env...).Run().WantStatus(0).WantMessages(0).WantMasks(plannedMasks(t, 2))
		files, _ := filepath.Glob(dir + "/*.heap")
		profiles := harness.Command(t, "cat", files...).Run().Stdout
		if blocks := strings.Count(profiles, " 7654321 ["); len(files) != 2 || blocks != 2 {
			t.Errorf("%s: %q have %d of the program's blocks; want one file for each rank", way, files, blocks)
		}
	}
}

func TestCountsAreNearThoseUnderTheLibrarysOwnLauncher(t *testing.T) {
	t.Parallel()
	command := []string{
		"-np", "1", testenv.Need(t, "perf"), "stat", "-x", " ", "-e", "page-faults:u", compile(t, mpich),
	}
	faults := func(launcher *harness.Cmd) (count int) {
		result := launcher.Env(quiet...).Env("OMP_NUM_THREADS=2").Run().WantStatus(0)
		if _, err := fmt.Sscan(result.Stderr, &count); err != nil {
			t.Fatalf("%v\n%s", err, result)
		}
		return count
	}
	// The library costs a few dozen. The start of a Go program costs hundreds.
	own := faults(harness.Command(t, testenv.Need(t, "mpiexec.hydra"), command...))
	if got := faults(harness.Gorun(t, command...)); got > own+100 {
		t.Errorf("the program has %d page faults, and %d under hydra", got, own)
	}
}
