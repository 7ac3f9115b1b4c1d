package bench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

const twoRanks = "-np 2 --bind-to core"

func BenchmarkTrue(b *testing.B) {
	program := testenv.Need(b, "true")
	unbound := candidate{"unbound-hydra", hydra(b).args}.with("-np", "2", program)
	compareAsUser(b,
		append(all(everyLauncher(b), twoRanks, program), unbound, goProgram(b, "forker").with(program))...)
}

// If launching is linear, 256 ranks take at most 10.24 times as long as 25.
func BenchmarkManyRanks(b *testing.B) {
	const unbound = "--oversubscribe --bind-to none"
	launchers := []candidate{gorun(b)}
	for _, mpirun := range mpiruns(b) {
		launchers = append(launchers, mpirun.withTimeLimit()) // version 4 can miss the end of so brief a rank
	}
	jobs := all(launchers, "-np 256 "+unbound, "true")
	few := all([]candidate{{"25-ranks", gorun(b).args}}, "-np 25 "+unbound, "true")
	compare(b, append(jobs, hydra(b).with("-np", "256", "true"), few[0])...)
}

// The results are ratios of times, so 0.7 of a bare pipe's rate shows here as 1.43.
func BenchmarkOutput(b *testing.B) {
	lines := filepath.Join(b.TempDir(), "lines")
	if err := os.WriteFile(lines, bytes.Repeat(fmt.Appendf(nil, "%079d\n", 0), 100e6/80), 0o600); err != nil {
		b.Fatal(err)
	}
	jobs := append(all(everyLauncher(b), twoRanks, "cat", lines),
		candidate{"bare-pipe", []string{"sh", "-c", `cat "$0" & cat "$0"; wait`, lines}})
	for i, job := range jobs {
		jobs[i] = job.into("cat >/dev/null")
	}
	compare(b, jobs...)
}

func BenchmarkExec(b *testing.B) {
	program := testenv.Need(b, "true")
	compare(b, gorun(b).with("exec", program), goProgram(b, "empty"), goProgram(b, "discoverer").with(program))
}

// 128 ranks of gorun exec that meet to divide one node are compared with 128 that each believe themselves alone on a
// node.
func BenchmarkExec128(b *testing.B) {
	const start = `for rank in $(seq 0 127); do
		FLUX_JOB_ID=$$ FLUX_JOB_NNODES=$0 FLUX_JOB_SIZE=128 \
		FLUX_TASK_RANK=$rank FLUX_TASK_LOCAL_ID=$((rank * ($0 == 1))) "$@" & done; wait`
	ranks := func(name, nodes string, program candidate) candidate {
		return candidate{name, []string{"sh", "-c", start, nodes}}.with(program.args...)
	}
	exec := gorun(b).with("exec", "true")
	compare(b, ranks("gorun", "1", exec), ranks("128-lone", "128", exec),
		ranks("128-empty", "1", goProgram(b, "empty")))
}

// BenchmarkIdle looks at gorun and its clean-up process while the ranks sleep.
func BenchmarkIdle(b *testing.B) {
	job := harness.Gorun(b, append(strings.Fields(twoRanks), "sh", "-c", "echo ready; exec sleep 1000")...).Start()
	job.AwaitStdout("ready", 2)
	// Proportional sizes count only once the pages that gorun and its clean-up process share.
	const measure = `for pid in $0 $(pgrep -P $0 job-cleanup); do
		cat /proc/$pid/task/*/schedstat /proc/$pid/smaps_rollup; done |
		awk 'NF == 3 && $1 ~ /^[0-9]+$/ { ns += $1 } /^Pss:/ { kiB += $2 } END { printf "%.0f %d", ns, kiB }'`
	sample := func() (nanoseconds, kiB float64) {
		result := harness.Command(b, "sh", "-c", measure, fmt.Sprint(job.PID())).Run()
		if _, err := fmt.Sscan(result.Stdout, &nanoseconds, &kiB); err != nil {
			b.Fatal(err)
		}
		return nanoseconds, kiB
	}
	time.Sleep(time.Second)
	before, _ := sample()
	for b.Loop() {
		time.Sleep(200 * time.Millisecond)
	}
	after, together := sample()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((after-before)/1000/b.Elapsed().Seconds(), "CPU-µs/s")
	b.ReportMetric(float64(job.PeakKiB())/1024, "MiB")
	b.ReportMetric(together/1024, "MiB-with-cleanup")
	job.Signal(syscall.SIGTERM)
	job.Wait()
}
