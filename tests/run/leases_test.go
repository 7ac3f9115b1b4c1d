package run

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"gorun/internal/testutil/testmachine"
	"gorun/placement/cpuset"
	"gorun/tests/internal/harness"
)

func TestLeases(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	if cpus.OneCore() {
		t.Skip("the two hwthreads are one core")
	}
	runtimeDir := t.TempDir()
	job := func(flags, script string) *harness.Cmd {
		return harness.Gorun(t, append(strings.Fields(flags), "sh", "-c", script)...).
			Under("taskset", "-c", cpus.Both()).Env("XDG_RUNTIME_DIR="+runtimeDir, "OMP_NUM_THREADS=1")
	}
	wantMask := func(result harness.Result, cpus string) harness.Result {
		t.Helper()
		result.WantStatus(0)
		if got, _ := cpuset.Parse[cpuset.CPU](strings.TrimSpace(result.Stdout)); got != testmachine.CPUs(cpus) {
			t.Errorf("want the mask %s\n%s", cpus, result)
		}
		return result
	}
	holder := job("-np 1", "echo ready; exec sleep 1000").Start()
	holder.AwaitStdout("ready", 1)
	named := fmt.Sprint("process ", holder.PID())

	wantMask(job("-np 1", harness.ShowMask).Run(), cpus.Second)
	wantMask(job("-np 1 --map-by core", harness.ShowMask).Run(), cpus.Second).WantMessages(0)
	wantMask(job("-np 1 --lease off", harness.ShowMask).Run(), cpus.First)
	wantMask(job("-np 1 --map-by core --cpu-set 0", harness.ShowMask).Run(), cpus.First).WantMessages(0)
	wantMask(job("-np 1 -x OMP_NUM_THREADS=2", harness.ShowMask+"; ! printenv OMP_PLACES").Run(), cpus.Both()).
		WantMessages(0)
	for _, advised := range []string{"plan", "--summary"} {
		job(advised+" -np 1 -x OMP_NUM_THREADS=2", "true").Run().WantStatus(0).WantStderr("note:", named, "unbound")
	}
	waiter := harness.Binary(t) + " --lease wait -np 1 " + harness.ShowMask
	wantMask(job("-np 1", waiter).Run(), cpus.Second)
	// Two parents that share a core must not wait for it in their nested jobs, or each would wait for the other's end.
	wantMask(job("-np 1 --map-by core --cpu-set 0", waiter).Run(), cpus.First)
	inner := harness.Binary(t) + " -np 1 "
	family := job("-np 1", inner+"sh -c 'echo ready; exec sleep 1000' | { read -r _; "+
		inner+"--summary echo ready; } & wait").Start()
	family.AwaitStdout("ready", 1)
	family.Signal(syscall.SIGTERM)
	family.Wait().WantStderr("another job")
	for _, unwritable := range []string{"/proc", "/proc/absent"} {
		job("-np 1", "true").Env("XDG_RUNTIME_DIR=" + unwritable).Run().WantStatus(0)
	}

	job("plan -np 1 --cpu-set 0 --lease wait", "").Run().WantStatus(0).WantStderr("would first wait", named)
	queued := job("-np 1 --cpu-set 0 --lease wait", harness.ShowMask).Start()
	harness.Await(t, "the job to queue", func() bool { return strings.Contains(queued.Stderr(), named) })
	holder.Signal(syscall.SIGKILL)
	wantMask(queued.Wait(), cpus.First)
}
