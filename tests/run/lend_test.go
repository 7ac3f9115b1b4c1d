package run

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

// lendingVars prints what --lend gives a rank, and nothing for any other.
const lendingVars = `env | grep -E '^(GORUN_LEND_|GORUN_MODULES=.*lend|OMP_WAIT_|OMPI_MCA_mpi_yield|MPIR_CVAR_CH4)'`

// twoLenders prepares a job of two ranks with a hardware thread each.
func twoLenders(t *testing.T, cpus harness.OpenMPRank, args ...string) *harness.Cmd {
	t.Helper()
	return harness.Gorun(t, "-np", "2", "--use-hwthread-cpus", "--cpu-set", "os:"+cpus.Both()).Then(args...)
}

func TestRanksThatLendAreToldTheirSeats(t *testing.T) {
	t.Parallel()
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	const script = `echo $GORUN_LEND_SEAT $GORUN_LEND_PLACES $OMP_PLACES $OMP_NUM_THREADS $GORUN_MODULES ` +
		`$OMP_WAIT_POLICY $OMPI_MCA_mpi_yield_when_idle $MPIR_CVAR_CH4_PROGRESS_THROTTLE ${GOMP_SPINCOUNT-unset}`
	line := func(seat, cpu string) string {
		return seat + " " + cpu + " {" + cpu + "},{" + cpu + "} 2 lend passive 1 1 unset"
	}
	twoLenders(t, cpus, "--lend", "sh", "-c", script).Env("GOMP_SPINCOUNT=1000").Run().
		WantStatus(0).WantStderr("--lend overrides GOMP_SPINCOUNT=1000").
		WantLines(line("0", cpus.First), line("1", cpus.Second))
}

func TestAGroupSharesAFileThatGoesWithTheJob(t *testing.T) {
	t.Parallel()
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	const script = `: >>$GORUN_LEND_FILE && echo $GORUN_LEND_FILE`
	result := twoLenders(t, cpus, "--lend", "sh", "-c", script).Run().WantStatus(0)
	file, _, _ := strings.Cut(result.Stdout, "\n")
	result.WantLines(file, file)
	if _, err := os.Stat(filepath.Dir(file)); err == nil {
		t.Errorf("left behind: %s", file)
	}
}

func TestOtherRanksGetNothingOfLending(t *testing.T) {
	t.Parallel()
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	const script = lendingVars + `; echo $OMP_NUM_THREADS`
	twoLenders(t, cpus, "sh", "-c", script).Run().WantStatus(0).WantLines("1", "1")
	twoLenders(t, cpus, "--lend", harness.Binary(t), "-np", "1", "sh", "-c", script).Run().
		WantStatus(0).WantLines("1", "1")
}

func TestAStaticProgramCannotLend(t *testing.T) {
	t.Parallel()
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	twoLenders(t, cpus, "--lend", harness.Compile(t, "gcc", "tests/testdata/report.c", "-static")).Run().
		WantStatus(0).WantStderr("--lend has no effect", "is static")
}

func TestRanksOfAnotherLauncherCannotLend(t *testing.T) {
	t.Parallel()
	harness.Gorun(t, "exec", "--lend", "true").Run().WantStatus(125).WantStderr("--lend means nothing")
	harness.Gorun(t, "env", "--lend").Run().WantStatus(125).WantStderr("--lend means nothing")
}
