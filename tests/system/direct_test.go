//go:build system

package system

import (
	"syscall"
	"testing"

	"gorun/tests/internal/harness"
)

func testDirectLaunch(t *testing.T, s slurm, probe string) {
	t.Helper()
	gorun := harness.Binary(t)
	t.Run("both starts give the same masks and places", func(t *testing.T) {
		const script = `for start in never always; do
			gorun --direct-launch $start --mpi none -np 2 --map-by ppr:2:node:pe=2 --cpu-set 2,3,8,9 \
				sh -c 'echo $GORUN_RANK $OMP_PLACES >>places; exec "$0"' "$0" >$start || exit; done`
		s.command(t, "salloc", "-Q", "--exclusive", "sh", "-c", script, probe).Run().WantStatus(0).WantMessages(0)
		for _, start := range []string{"never", "always"} {
			s.command(t, "cat", start).Run().WantMasks(harness.Masks{{"2,14", "3,15"}, {"8,20", "9,21"}})
		}
		const first, second = "0 {2,14},{3,15}", "1 {8,20},{9,21}"
		s.command(t, "cat", "places").Run().WantLines(first, first, second, second)
	})
	t.Run("srun's tasks divide the node", func(t *testing.T) {
		s.command(t, "salloc", "-Q", "--exclusive", gorun, "srun", "-n4", probe).Run().WantStatus(0).WantMasks(quarters)
	})
	t.Run("a step has only its own CPUs", func(t *testing.T) {
		s.command(t, "salloc", "-Q", "-n2", "-c4", "-m", "block:block", gorun, "srun", "-c4", "-m", "block", probe).
			Run().WantStatus(0).WantMasks(harness.Masks{{"0", "12", "1", "13"}, {"2", "14", "3", "15"}})
	})
	// With proctrack/cgroup, Slurm signals only the stubs, and kills the node's server with the last of them.
	t.Run("watched ranks get Slurm's signals", func(t *testing.T) {
		ranks := harness.NewCheckpoint(t, 2, 1)
		run := s.command(t, gorun, "--summary", "srun", "-n2").Then(ranks.Args...).Start()
		ranks.Await("ready")
		s.command(t, "scancel", "--me", "--signal=TERM").Run().WantStatus(0)
		run.Wait().WantStderr("summary: 2 ranks on 1 node")
		ranks.Await("saved")
		ranks.WantOnceEach(syscall.SIGTERM)
	})
}
