package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// BenchmarkPlan plans 8,000 nodes of 128 ranks. If planning is linear, a node costs as much as in a job of 800.
func BenchmarkPlan(b *testing.B) {
	comparePlans(b, 8000, "per-node-of-800-nodes", func(nodes int) []string {
		return []string{
			"--topology", "package:2 numa:4 l3:2 core:8 pu:2",
			"-H", fmt.Sprintf("n[1-%d]:128", nodes), "--bind-to", "core",
		}
	})
}

// BenchmarkPlanPrograms plans 4,000 programs of one rank on 4,000 hosts, beside 400 on 400.
func BenchmarkPlanPrograms(b *testing.B) {
	comparePlans(b, 4000, "per-program-of-400-programs", func(count int) []string {
		return []string{
			"--topology", "package:1 core:2 pu:1",
			"--hostfile", numberedLines(b, "n%d slots=2", count), "--app", numberedLines(b, "-np 1 echo %d", count),
		}
	})
}

// numberedLines writes a file with a line for each number up to count, and returns its path.
func numberedLines(b *testing.B, format string, count int) string {
	b.Helper()
	var text []byte
	for i := range count {
		text = fmt.Appendf(text, format+"\n", i+1)
	}
	path := filepath.Join(b.TempDir(), "lines")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		b.Fatal(err)
	}
	return path
}

// comparePlans reports what a job's plan costs, and the ratio of that cost, for its size, to a ten times smaller job's.
func comparePlans(b *testing.B, size int, ratio string, flags func(size int) []string) {
	b.Helper()
	var cpu, smallerCPU harness.Timings
	var peakMiB float64
	for b.Loop() {
		used, miB := measurePlan(b, flags(size))
		cpu = append(cpu, used)
		peakMiB = max(peakMiB, miB)
		used, _ = measurePlan(b, flags(size/10))
		smallerCPU = append(smallerCPU, used)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(1000*cpu.Median().Seconds(), "CPU-ms")
	b.ReportMetric(peakMiB, "MiB")
	b.ReportMetric(cpu.Median().Seconds()/smallerCPU.Median().Seconds()/10, ratio)
}

func measurePlan(b *testing.B, flags []string) (cpu time.Duration, peakMiB float64) {
	b.Helper()
	command := harness.Gorun(b, append([]string{"plan", "--json"}, flags...)...).
		Under(testenv.Need(b, "/usr/bin/time"), "-f", "%M").Under("sh", "-c", `exec "$@" >/dev/null`, "sh")
	var kiB float64
	if _, err := fmt.Sscan(command.Run().WantStatus(0).Stderr, &kiB); err != nil {
		b.Fatal(err)
	}
	return command.Exec.ProcessState.UserTime() + command.Exec.ProcessState.SystemTime(), kiB / 1024
}
