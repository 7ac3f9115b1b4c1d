//go:build system

package observe

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gorun/tests/internal/harness"
)

const mib = 1 << 20

func waster(t *testing.T, l harness.MPILibrary) string {
	t.Helper()
	return l.CompileFile(t, "tests/testdata/mpi/waste.c", "-fopenmp")
}

func summarized(t *testing.T, cmd *harness.Cmd) (harness.Result, harness.Summary) {
	t.Helper()
	read := harness.Summarized(t, cmd)
	return cmd.Run(), read()
}

func TestSummaryShowsWhichRankLeaks(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		args := []string{"-np", "2", waster(t, library), "memory", "200", "0"}
		twoNodes := harness.NewTwoHosts(t).MPI(args...).Flags("--map-by", "node")
		for _, cmd := range []*harness.Cmd{harness.Gorun(t, args...), twoNodes} {
			result, summary := summarized(t, cmd)
			result.WantStatus(0).WantStderr("gorun: summary: 2 ranks", "MPI's busy waiting counts as busy")
			leak := summary.Ranks[1].PeakMemory - summary.Ranks[0].PeakMemory
			if leak < 180*mib || leak > 220*mib || result.Stdout != "leaked\n" {
				t.Errorf("want 200 MiB more in rank 1: %+v\n%s", summary, result)
			}
		}
	})
}

func TestSummaryIsPrintedAfterAFailure(t *testing.T) {
	t.Parallel()
	result, summary := summarized(t, harness.Gorun(t, "-np", "1", "sh", "-c", "exit 3"))
	result.WantStatus(3).WantStderr("gorun: summary: 1 rank on 1 node", "exited with status 3")
	if *summary.Ranks[0].Status != 3 || summary.Ranks[0].PeakMemory == 0 {
		t.Errorf("%+v", summary)
	}
	result, summary = summarized(t, harness.Gorun(t, "-np", "1", "/absent"))
	result.WantStatus(127).WantStderr(`cannot run "/absent"`, "Nothing was measured of rank 0")
	if summary.Ranks[0].Status != nil || summary.Found() != "" {
		t.Errorf("%+v", summary)
	}
}

// The wrapper dies of the signal without waiting for its program, so the kernel's totals for the rank lack the
// program's time.
func TestSummaryCountsTheProgramBehindAWrapperAfterASignal(t *testing.T) {
	t.Parallel()
	const program = `while [ "$(cut -d' ' -f1 /proc/$$/schedstat)" -lt 200000000 ]; do
		i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done; done; echo worked; exec sleep 1000`
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		cmd := harness.Gorun(t, "-np", "1", "sh", "-c", `sh -c "$0"; true`, program)
		read := harness.Summarized(t, cmd)
		job := cmd.Start()
		job.AwaitStdout("worked", 1)
		job.Signal(signal)
		result := job.Wait().WantStderr("gorun: summary:", "ended by")
		if r := read().Ranks[0]; r.CPUSeconds < 0.2 || r.CPUSeconds > 1 {
			t.Errorf("want 0.2 s of CPU time: %+v\n%s", r, result)
		}
	}
}

func TestSummaryKeepsTheLastFiguresOfALostNode(t *testing.T) {
	t.Parallel()
	h := harness.NewTwoHosts(t)
	const script = `[ $GORUN_RANK = 0 ] || { sleep $0; kill -KILL $PPID; }; exec sleep 1000`
	harness.RaiseLimit(t, "a report from the node", func(seconds string) bool {
		result, summary := summarized(t, h.GorunOn(harness.HostA+","+harness.HostB, "sh", "-c", script, seconds))
		result.WantStatus(125).WantStderr("lost "+harness.HostB, "gorun: summary: 2 ranks on 2 nodes")
		if summary.Ranks[0].Status == nil || summary.Ranks[1].Status != nil {
			t.Errorf("want a status for rank 0 alone: %+v", summary)
		}
		return summary.Ranks[1].PeakMemory > 0 && strings.Contains(result.Stderr, "figures of rank 1 end at the last")
	})
}

func TestSummaryHasSpawnedRanks(t *testing.T) {
	t.Parallel()
	cmd := harness.Gorun(t, "--oversubscribe", "-np", "1", harness.OpenMPI4.Compile(t, "spawn"), "1")
	result, summary := summarized(t, cmd.Env("OMPI_MCA_btl_tcp_if_include=lo"))
	if result.Status != 0 || len(summary.Ranks) != 2 || summary.Ranks[1].CPUSeconds == 0 {
		t.Errorf("%+v\n%s", summary, result)
	}
}

func TestSummaryIsAKeyOfAJobFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	text := fmt.Sprintf("summary = true\nsummary-report = %q\n", filepath.Join(dir, "used.json"))
	if err := os.WriteFile(filepath.Join(dir, "job.toml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	harness.Gorun(t, "--config", "job.toml", "-np", "1", "true").Dir(dir).Run().WantStatus(0).WantStderr("PEAK MEMORY")
	if saved, err := os.ReadFile(filepath.Join(dir, "used.json")); !strings.Contains(string(saved), `"findings": []`) {
		t.Errorf("%v: %s", err, saved)
	}
}

func TestOnlyAJobThatStartsReplacesAnEarlierReport(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path, earlier := filepath.Join(dir, "a"), strings.Repeat("earlier\n", 1000)
	if err := os.WriteFile(path, []byte(earlier), 0o600); err != nil {
		t.Fatal(err)
	}
	harness.Gorun(t, "--summary-report", "a", "-o", "/dev/null/x", "true").Dir(dir).Run().
		WantStatus(125).WantStderr("cannot make a file")
	if kept, err := os.ReadFile(path); string(kept) != earlier {
		t.Errorf("a refused job left %.40q (%v)", kept, err)
	}
	harness.Gorun(t, "--summary-report", "a", "-np", "1", "true").Dir(dir).Run().WantStatus(0)
	if saved, err := os.ReadFile(path); !json.Valid(saved) {
		t.Errorf("the report is %q (%v)", saved, err)
	}
}

func TestSummaryRefusesAReportThatItCannotWrite(t *testing.T) {
	t.Parallel()
	for flags, message := range map[string]string{
		"--summary-report absent/a":              "--summary-report: open absent/a",
		"--summary-report a --verify-report ./a": "name the same file",
		"--summary-report a -o ./a":              "gets the ranks' output",
		"--summary-report /dev/full":             "cannot write the summary report",
		"exec --summary":                         "does not stay to watch",
	} {
		harness.Gorun(t, append(strings.Fields(flags), "true")...).Dir(t.TempDir()).Run().
			WantStatus(125).WantStderr(message)
	}
}
