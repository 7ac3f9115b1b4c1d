package diagnose

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

// running starts a command and returns its id once so many spinners are ready.
func running(cmd *harness.Cmd, spinners int) string {
	process := cmd.Start()
	process.AwaitStdout("ready", spinners)
	return strconv.Itoa(process.PID())
}

// inspected returns the first report that has as many busy threads as the job. inspect looks for under a second,
// in which a thread on a loaded machine may get too little time to count as busy.
func inspected(t *testing.T, pid string, threads int) (report harness.VerifyReport) {
	t.Helper()
	harness.Await(t, fmt.Sprint("inspect to see ", threads, " busy threads"), func() bool {
		report = harness.ParseVerifyReport(t, harness.Gorun(t, "inspect", "--json", pid).Run().WantStatus(0).Stdout)
		return report.BusyThreads() >= threads
	})
	return report
}

func TestInspectDrawsAJobOfGorun(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	pid := running(harness.Gorun(t, "-np", "2", "--use-hwthread-cpus", "--cpu-set", "os:"+cpus.Both(),
		harness.Spinner(t, "gcc"), "for="+harness.Forever, "serial"), 2)
	var result harness.Result
	harness.Await(t, "inspect to observe both ranks", func() bool {
		result = harness.Gorun(t, "inspect", pid).Run().WantStatus(0)
		return !strings.Contains(result.Stdout, "not observed")
	})
	for _, want := range []string{
		": 2 ranks,", "| rank ", "{" + cpus.First + "}", "{" + cpus.Second + "}", "ok: 2 threads of 2 ranks",
	} {
		if !strings.Contains(result.Stdout, want) {
			t.Errorf("want %q\n%s", want, result)
		}
	}
}

func TestInspectFindsRanksStackedByAnotherLauncher(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	const launcher = `for rank in 4 5; do PMI_RANK=$rank taskset -c "$@" & done; wait`
	cmd := harness.Command(t, "sh", "-c", launcher, "sh", cpus.First, harness.Spinner(t, "gcc"), "for="+harness.Forever,
		"serial")
	report := inspected(t, running(cmd, 2), 2)
	if report.Kinds() != "stacked-ranks stacked-ranks" || len(report.Ranks) != 2 || report.Ranks[1].Rank != 5 ||
		report.Ranks[1].CPUs != cpus.First {
		t.Errorf("the report is %+v", report)
	}
}

func TestInspectJudgesALoneProcessByItsPlaces(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	for step, want := range map[string]string{"team": "", "stack": "shared-place", "widen": "floating"} {
		t.Run(step, func(t *testing.T) {
			cmd := harness.Command(t, harness.Spinner(t, "gcc", "-fopenmp"), "for="+harness.Forever, step).
				Env("OMP_NUM_THREADS=2", "OMP_PLACES={"+cpus.First+"},{"+cpus.Second+"}")
			report := inspected(t, running(cmd, 1), 2)
			if report.Kinds() != want || report.Verdict == "not observed" {
				t.Errorf("want %q, and the report is %+v", want, report)
			}
		})
	}
}

func TestInspectRefusals(t *testing.T) {
	for args, want := range map[string]string{
		"":           "one process id",
		"1 2":        "one process id",
		"--svg 1":    `"--svg" is not a process id`,
		"0":          "not a process id",
		"2147483647": "no process 2147483647",
	} {
		harness.Gorun(t, strings.Fields("inspect "+args)...).Run().WantStatus(125).WantStderr(want)
	}
}
