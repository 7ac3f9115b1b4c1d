package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// ScaleReportVariable names the file to which the stand-in for srun writes its report.
const ScaleReportVariable = "TEST_SCALE_REPORT"

// A ScaleReport is what a job on stand-in agents has cost its coordinator.
type ScaleReport struct {
	Nodes, Ranks int
	CPU          time.Duration
	PeakKiB      int
	// BroadcastBytes is how much srun would have sent to each node.
	BroadcastBytes int
}

// RunOnStandIns runs gorun in a made-up Slurm allocation, with tests/internal/standins as its srun. The nodes are named
// by the stem and a number.
func RunOnStandIns(cmd *Cmd, stem string, nodes, ranksPerNode int) (report ScaleReport) {
	cmd.t.Helper()
	srun := build(cmd.t, "standins/srun", func(output string) *exec.Cmd {
		return exec.Command("go", "build", "-buildvcs=false", "-o", output, "./tests/internal/standins")
	})
	path := filepath.Join(cmd.t.TempDir(), "report")
	cmd.Flags("--host-timeout", "3600") // the stand-ins send no heartbeats
	cmd.Env("PATH="+filepath.Dir(srun)+":"+os.Getenv("PATH"), ScaleReportVariable+"="+path, "SLURM_JOB_ID=1",
		fmt.Sprintf("SLURM_JOB_NODELIST=%s[1-%d]", stem, nodes),
		fmt.Sprintf("SLURM_JOB_CPUS_PER_NODE=128(x%d)", nodes),
		fmt.Sprintf("SLURM_TASKS_PER_NODE=%d(x%d)", ranksPerNode, nodes))
	cmd.Run().WantStatus(0)
	text, err := os.ReadFile(path)
	must(err)
	must(json.Unmarshal(text, &report))
	return report
}

// CPUTime returns the CPU time that a running process has used, without that of its children.
func CPUTime(pid int) time.Duration {
	const wholeProcess = 2 // the kind of clock that clock_getcpuclockid uses
	var used unix.Timespec
	must(unix.ClockGettime(int32(^pid<<3|wholeProcess), &used))
	return time.Duration(used.Nano())
}
