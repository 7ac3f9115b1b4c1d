package wrappers

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gorun/internal/sys/process"
	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

func TestGuardRestoresWhateverAWrapperDid(t *testing.T) {
	mask, err := process.Mask(0)
	if err != nil || mask.Len() < 2 {
		testenv.Missing(t, "two CPUs")
	}
	const show = `grep Cpus_allowed_list /proc/self/status; env | grep -E '^(OMP|KMP|GOMP)_' | sort; printf '<%s>' "$@"`
	run := func(flags ...string) string {
		flags = append(flags, "-np", "1", "--map-by", "hwthread", "/bin/sh", "-c", show, "sh", "a  b", "")
		return harness.Gorun(t, flags...).Run().WantStatus(0).WantMessages(0).Stdout
	}
	for _, flag := range []string{"--quiet", "--no-preload"} {
		wantGuarded(t, func(flags ...string) string { return run(append(flags, flag)...) }, mask.String())
	}
}

func wantGuarded(t *testing.T, run func(flags ...string) string, all string) {
	t.Helper()
	want := run()
	for _, wrap := range []string{
		"taskset -c " + all,
		"env -u OMP_PLACES OMP_NUM_THREADS=9 KMP_AFFINITY=disabled",
		"env -i",
		"nice " + testenv.Need(t, "busybox") + " taskset -c " + all, // no hook sees how a static program starts another
		`sh -c 'exec taskset -c ` + all + ` "${@}"' {}`,
	} {
		if got := run("--wrap", wrap); got != want {
			t.Errorf("under %s the program has\n%s\nwant\n%s", wrap, got, want)
		}
		if got := run("--wrap", wrap, "--no-guard"); got == want {
			t.Errorf("%s does no harm even without the guard", wrap)
		}
	}
}

func TestGuardWorksUnderTheNameMpirunInADirectoryWithBlanks(t *testing.T) {
	mpirun := filepath.Join(t.TempDir(), "my tools", "mpirun")
	harness.Command(t, "install", "-D", harness.Binary(t), mpirun).Run().WantStatus(0)
	for _, launcher := range []string{mpirun, harness.Binary(t)} {
		result := harness.Command(t, launcher, "-np", "1", harness.Likwid, "printf", "<%s>", "a  b", "", "c").Run().
			WantStatus(0)
		if got := strings.TrimSpace(result.Stdout); got != "<a  b><><c>" {
			t.Errorf("the arguments arrive as %s", got)
		}
	}
}

func TestAWrappedScriptMaySetItsOwnMask(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	cpus.OnePlace(t, "--wrap", "nice", "sh", "-c", `taskset -c "$0" sh -c "$1" a b`, cpus.Second, cpus.Probe).Run().
		WantMasks(harness.Masks{{cpus.Second}})
}

func TestMissingProgramBehindAWrapperStartsNoRank(t *testing.T) {
	for _, second := range [][]string{
		{"--wrap", "nice", "./absent"}, {"env", "A=1", "timeout", "9", "./absent"}, {"--wrap", "./absent", "true"},
	} {
		dir := t.TempDir()
		harness.Gorun(t, second...).Flags("--oversubscribe", "-np", "1", "touch", "ran", ":", "-np", "1").
			Dir(dir).Run().WantStatus(127).WantStderr(`cannot run "./absent"`)
		if _, err := os.Stat(filepath.Join(dir, "ran")); err == nil {
			t.Errorf("%q: a rank was started", second)
		}
	}
}

func TestBadWrapsAreRefused(t *testing.T) {
	for _, c := range []struct{ flag, value, want string }{
		{"--wrap", "perf stat -o {rnak}", "{rnak} is not"},
		{"--wrap", "perf 'stat", "quote"},
		{"--wrap", "'' x", "empty"},
		{"--likwid", "-C", "a group"},
	} {
		harness.Gorun(t, "-np", "1", c.flag, c.value, "true").Run().WantStatus(125).WantStderr(c.want)
	}
}

// tests/profilers does the like for the profilers.
func TestGdbSeesOnlyTheProgram(t *testing.T) {
	gdb := []string{testenv.Need(t, "gdb"), "-nx", "-batch", "-ex", "tb main", "-ex", "r", "-ex", "c", "--args"}
	probe := harness.Libgomp.Probe(t)
	want := harness.OneRank(t, probe).Run().WantStatus(0).Masks()
	for _, flags := range [][]string{gdb, {"--wrap", "'" + strings.Join(gdb, "' '") + "'"}} {
		result := harness.OneRank(t, flags...).Then(probe).Run().WantStatus(0).WantMessages(0).WantMasks(want)
		output := result.Stderr + result.Stdout
		if !regexp.MustCompile(`breakpoint 1, .*main`).MatchString(output) || strings.Contains(output, "gorun-role") {
			t.Errorf("gdb did not see just the program\n%s", result)
		}
	}
}
