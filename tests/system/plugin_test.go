//go:build system

package system

import (
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

// testPlugin installs the plugin, which Slurm then loads for every later step.
func testPlugin(t *testing.T, s slurm, plugin, probe string) {
	t.Helper()
	write(t, s.dir+"/plugstack.conf", "optional "+plugin+" timeout=120\n") // the emulator is slow
	for _, line := range manualCommands(t, "docs/slurm-plugin.md", "srun") {
		s.command(t, "sh", "-c", strings.Replace(line, "./app", `"$0"`, 1), probe).Run().
			WantStatus(0).WantMessages(0).WantMasks(quarters)
	}

	// gorun's own places would keep the threads right even in a widened mask.
	const profiled = `"$0" -c N:0 env OMP_PLACES=cores "$1"; exit $?`
	for _, front := range [][]string{nil, {"--gorun=off", "gorun", "exec"}} {
		s.command(t, "srun", "-n4", "-c6", "-m", "block:block", "--cpu-bind=none").Then(front...).
			Then("sh", "-c", profiled, harness.Path("tests/testdata/likwid-perfctr"), probe).Run().
			WantStatus(0).WantMessages(0).WantMasks(quarters)
	}

	// The cgroup keeps this job, of another user, to a part of the second socket.
	s.command(t, "salloc", "--no-shell", "-n12", "-m", "block:block").Run().WantStatus(0)
	defer s.command(t, "scancel", "--me").Run()
	const show = `grep -m1 -o 'bind:[0-9,-]*' /proc/self/numa_maps; exec "$0"`
	result := s.command(t, "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
		"srun", "-n2", "-c4", "-m", "block:block", "--cpu-bind=none", "--gorun=--mem-bind local",
		"sh", "-c", show, probe).Env("TMPDIR=/tmp").Run().
		WantStatus(0).WantMessages(0).WantMasks(harness.Masks{{"6,18", "7,19"}, {"8,20", "9,21"}})
	if strings.Count(result.Stdout, "bind:1\n") != 2 {
		t.Errorf("want both tasks' memory on the second NUMA node\n%s", result)
	}
}
