package run

import (
	"strings"
	"syscall"
	"testing"

	"gorun/tests/internal/harness"
)

// The GPUs are those that Slurm lists, which need no driver.
func TestGPUsAreLeased(t *testing.T) {
	t.Parallel()
	runtimeDir := t.TempDir()
	job := func(flags string) *harness.Process {
		const script = `echo "has $CUDA_VISIBLE_DEVICES"; exec sleep 1000`
		args := append(strings.Fields("-np 1 --bind-to none --gpus-per-task 1 "+flags), "sh", "-c", script)
		return harness.Gorun(t, args...).
			Env("XDG_RUNTIME_DIR="+runtimeDir, "SLURM_GPUS_ON_NODE=2", "CUDA_VISIBLE_DEVICES=0,1").Start()
	}
	first := job("")
	first.AwaitStdout("has 0", 1)
	second := job("")
	second.AwaitStdout("has 1", 1)

	sharing := job("")
	sharing.AwaitStdout("has 0", 1)
	sharing.Signal(syscall.SIGTERM)
	sharing.Wait().WantStderr("holds GPUs that this one needs")

	queued := job("--lease wait")
	harness.Await(t, "the job to queue", func() bool { return strings.Contains(queued.Stderr(), "waiting for GPUs") })
	second.Signal(syscall.SIGKILL)
	queued.AwaitStdout("has 1", 1)
	for _, running := range []*harness.Process{first, queued} {
		running.Signal(syscall.SIGTERM)
		running.Wait()
	}
}
