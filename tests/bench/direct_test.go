package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gorun/tests/internal/harness"
)

const manyNodes = 10000

// A simulation runs gorun in a made-up allocation, with testdata/srun in the place of Slurm.
type simulation struct{ srun, agents, program string }

func newSimulation(b *testing.B) simulation {
	b.Helper()
	return simulation{
		goProgram(b, "srun").args[0], buildGo(b, "../internal/standins"),
		harness.Compile(b, "gcc", "tests/bench/testdata/waiter.c"),
	}
}

// run returns the sums of the stand-in's figures, by name. In the line, RANKS is the number that fills the nodes.
func (s simulation) run(b *testing.B, line string, nodes int, variables ...string) map[string]int {
	b.Helper()
	path := filepath.Join(b.TempDir(), "figures")
	words := strings.Fields(strings.ReplaceAll(line, "RANKS", fmt.Sprint(nodes*ranksPerNode)))
	harness.Gorun(b, words...).Then(s.program).Env(variables...).Env(
		"PATH="+filepath.Dir(s.srun)+":"+os.Getenv("PATH"), "AGENTS="+s.agents, "FIGURES="+path,
		harness.ScaleReportVariable+"="+os.DevNull, "SLURM_JOB_ID=1",
		fmt.Sprintf("SLURM_JOB_NODELIST=nid[000001-%06d]", nodes),
		fmt.Sprintf("SLURM_JOB_CPUS_PER_NODE=%d(x%d)", ranksPerNode, nodes),
		fmt.Sprintf("SLURM_TASKS_PER_NODE=%d(x%d)", ranksPerNode, nodes),
	).Run().WantStatus(0)
	text, err := os.ReadFile(path)
	figures := map[string]int{}
	for line := range strings.Lines(string(text)) {
		var name string
		var value int
		if _, err = fmt.Sscan(line, &name, &value); err != nil {
			break
		}
		figures[name] += value
	}
	if err != nil {
		b.Fatal(err)
	}
	return figures
}

// The stand-in agents send no heartbeats. A node's real tasks have to make do with this machine's CPUs.
const (
	always        = "--direct-launch always --host-timeout 3600 "
	onThisMachine = "-np RANKS --cpu-set 0,1 --oversubscribe --bind-to core:overload-allowed"
)

// BenchmarkDirectTraffic counts the bytes that gorun adds to a launch on 10,000 nodes, in both directions.
func BenchmarkDirectTraffic(b *testing.B) {
	s := newSimulation(b)
	for _, job := range []struct{ name, line string }{
		{"srun", "srun --ntasks=RANKS"},
		{"srun-summary", "--summary srun --ntasks=RANKS"},
		{"always", always + "-np RANKS"},
		{"always-cyclic", always + "-np RANKS --map-by node"},
		{"always-last-node-short", always + fmt.Sprint("--map-by core -np ", manyNodes*ranksPerNode-100)},
		{"always-summary", always + "--summary -np RANKS"},
	} {
		b.Run(job.name, func(b *testing.B) {
			var total int
			var figures map[string]int
			for b.Loop() {
				figures = s.run(b, job.line, manyNodes)
				total = figures["bytes-from-agents"] + manyNodes*figures["bytes-to-each"]
				if strings.Contains(job.line, "--summary") {
					line := strings.Replace(job.line, "-np RANKS", onThisMachine, 1)
					total += manyNodes * s.run(b, line, 10, "PROGRAM="+s.program)["bytes-of-callback"]
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(total)/1e6, "MB")
			if cpu, planned := figures["coordinator-ns"]; planned {
				b.ReportMetric(time.Duration(cpu).Seconds(), "cpu-s-of-coordinator")
				b.ReportMetric(float64(figures["coordinator-KiB"])/1024, "MiB-of-coordinator")
			}
		})
	}
}

// BenchmarkDirectNode measures gorun's processes on one node of 10,000, beside the same on one node of 10.
func BenchmarkDirectNode(b *testing.B) {
	s := newSimulation(b)
	for _, job := range []struct{ name, line string }{
		{"srun", "srun --ntasks=RANKS"},
		{"srun-summary", "--summary srun --ntasks=RANKS"},
		{"always", always + onThisMachine},
		{"always-summary", always + "--summary " + onThisMachine},
	} {
		b.Run(job.name, func(b *testing.B) {
			times := map[string]harness.Timings{}
			for b.Loop() {
				for _, nodes := range []int{10, manyNodes} {
					for name, value := range s.run(b, job.line, nodes, "PROGRAM="+s.program) {
						times[fmt.Sprint(name, nodes)] = append(times[fmt.Sprint(name, nodes)], time.Duration(value))
					}
				}
			}
			ms := func(name string, nodes int) float64 {
				return 1000 * times[fmt.Sprint(name, nodes)].Median().Seconds()
			}
			miB := func(nodes int) float64 {
				return float64(s.run(b, job.line, nodes, "PROGRAM="+s.program, "MEMORY=1")["KiB"]) / 1024
			}
			memory := miB(manyNodes)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ms("wall-ns", manyNodes), "ms")
			b.ReportMetric(ms("server-ns", manyNodes), "cpu-ms-of-server")
			b.ReportMetric(ms("cpu-ns", manyNodes), "cpu-ms")
			b.ReportMetric(ms("cpu-ns", manyNodes)/ms("cpu-ns", 10), "cpu-of-10-nodes")
			b.ReportMetric(memory, "MiB")
			b.ReportMetric(memory/miB(10), "MiB-of-10-nodes")
		})
	}
}
