//go:build system

package observe

import (
	"os"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

// Each job keeps a CPU busy for seconds and wastes it in one way, or in none.
func TestWasteIsFoundAndNothingElse(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		h, waste := harness.NewTwoHosts(t), waster(t, library)
		oneNode := func(args ...string) *harness.Cmd {
			return harness.Gorun(t, args...).Flags("--use-hwthread-cpus", "--cpu-set", "os:"+h.CPUs.Both())
		}
		twoNodes := func(args ...string) *harness.Cmd { return h.MPI(args...).Flags("--map-by", "node") }
		for _, c := range []struct {
			gorun             func(...string) *harness.Cmd
			ranks, what, want string
		}{
			{oneNode, "1", "nothing 1.5", ""},
			{oneNode, "2", "nothing 1.5", ""},
			{twoNodes, "2", "nothing 1.5", ""},
			{oneNode, "1", "cores 1.5", "idle-cores:0"},
			{oneNode, "2", "balance 2", "idle-cores:1 imbalance:1"},
			{twoNodes, "2", "balance 2", "idle-cores:1 imbalance:1"},
			{oneNode, "2", "turns 1.5", "preempted:0-1"},
			{twoNodes, "2", "turns 1.5", "preempted:0-1"},
		} {
			cmd := c.gorun(append([]string{"-np", c.ranks, waste}, strings.Fields(c.what)...)...)
			if result, summary := summarized(t, cmd); result.Status != 0 || summary.Found() != c.want {
				t.Errorf("want the findings %q\n%s", c.want, result)
			}
		}
	})
}

// Another job takes half of one CPU, so that the healthy job's threads and ranks wait for each other.
func TestWasteByAnotherJobDrawsNoFinding(t *testing.T) {
	cpus, waste := harness.NewOpenMPRank(t, harness.Libgomp), waster(t, harness.MPICH4)
	other := harness.Command(t, "taskset", "-c", cpus.First, "sh", "-c", "while :; do :; done").Start()
	defer other.Wait()
	defer other.Signal(os.Kill)
	for _, ranks := range []string{"1", "2"} {
		cmd := harness.Gorun(t, "--use-hwthread-cpus", "--cpu-set", "os:"+cpus.Both(), "-np", ranks,
			waste, "nothing", "1.5")
		result, _ := summarized(t, cmd.Env("OMP_WAIT_POLICY=passive"))
		result.WantStatus(0).WantStderr("No findings.", "Other processes")
	}
}
