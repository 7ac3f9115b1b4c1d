package bench

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// sleepers starts a job whose ranks sleep until the benchmark ends, and returns gorun's pid.
func sleepers(b *testing.B, ranks int) string {
	b.Helper()
	job := harness.Gorun(b, strings.Fields("--oversubscribe --bind-to none -np "+fmt.Sprint(ranks))...).
		Then("sh", "-c", "echo ready; exec sleep 1000").Start()
	b.Cleanup(func() {
		job.Signal(syscall.SIGTERM)
		job.Wait()
	})
	job.AwaitStdout("ready", ranks)
	return fmt.Sprint(job.PID())
}

// inspect watches for two thirds of a second, which a larger job is not to lengthen.
func BenchmarkInspect(b *testing.B) {
	inspect := gorun(b).with("inspect")
	compare(b, inspect.with(sleepers(b, 500)), candidate{"50-ranks", inspect.args}.with(sleepers(b, 50)))
}

// The peer reads one rank's stack after another, with source lines, as a user would.
func BenchmarkInspectStacks(b *testing.B) {
	const each = `for pid in $(pgrep -P $1 sleep); do DEBUGINFOD_URLS= "$0" -1 -s -p $pid || exit; done`
	job := sleepers(b, 50)
	compare(b, gorun(b).with("inspect", "--stacks", job),
		candidate{"eu-stack", []string{"sh", "-c", each, testenv.Need(b, "eu-stack"), job}})
}

// BenchmarkAutotuneRuns compares a search's time for each of its runs with a plain launch of the same program.
func BenchmarkAutotuneRuns(b *testing.B) {
	var tuned, plain harness.Timings
	for b.Loop() {
		began := time.Now()
		search := harness.Gorun(b, "autotune", "--runs-dir", b.TempDir(), "true").Run().WantStatus(0)
		runs := strings.Count(search.Stderr, "gorun: run ")
		tuned = append(tuned, time.Since(began)/time.Duration(runs))
		for range runs {
			plain.Run(harness.Gorun(b, "true"))
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(1000*tuned.Median().Seconds(), "ms/run")
	b.ReportMetric(tuned.Median().Seconds()/plain.Median().Seconds(), "of-launch")
}

// If listing the layouts is linear, 1,000 nodes take at most ten times as long as 100.
func BenchmarkAutotuneLayouts(b *testing.B) {
	list := func(nodes int) candidate {
		return candidate{fmt.Sprint(nodes, "-nodes"), gorun(b).args}.with("autotune", "--do-not-launch",
			"--topology", "package:2 numa:4 l3:2 core:8 pu:2", "--host", fmt.Sprintf("n[1-%d]:128", nodes), "true")
	}
	compare(b, list(1000), list(100))
}

// BenchmarkEmbedded compares a program that is built on package launcher with the gorun command.
func BenchmarkEmbedded(b *testing.B) {
	launchers := []candidate{{"embed", []string{buildGo(b, "../../examples/embed")}}, gorun(b)}
	b.Run("true", func(b *testing.B) { compare(b, all(launchers, "-np 2", "true")...) })
	b.Run("hello", func(b *testing.B) { compare(b, all(launchers, "-np 2", harness.Hello(b, "mpicc.mpich"))...) })
	b.Run("output", func(b *testing.B) {
		lines := harness.WriteFile(b, b.TempDir(), "lines", strings.Repeat(fmt.Sprintf("%079d\n", 0), 20e6/80))
		jobs := all(launchers, "-np 2", "cat", lines)
		compare(b, jobs[0].into("wc -c"), jobs[1].into("wc -c"))
	})
}
