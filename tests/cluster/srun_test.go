//go:build system

package cluster

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

// TestLinesForSrunGetItsHosts runs each line under both launchers, in one allocation.
func TestLinesForSrunGetItsHosts(t *testing.T) {
	c := harness.NewCluster(t, "CPUS=2")
	lines := map[string][]string{
		"-N3 -n6": {
			"", "-n4", "-n2 -c2", "-N2 -n4", "-N2 -n3 -c1", "-N1 -n2 --cpu-bind=cores", "-n5 -m cyclic",
			"-n5 -m plane=2", "-n3 -m block,pack", "-N1 -n2 -w n3", "-N2 -n2 -c1 --exclude=n1", "-N1 -n1 -c2 -r 1",
			"-n2 -c1", "--cpu-bind=q",
		},
		"-N3 -n3 -c2":             {"", "-n6 -c1", "-n2 --cpu-bind=cores", "-N2 -n4 -c1", "--cpu-bind=threads"},
		"-N3 --ntasks-per-node=2": {"", "-n3 -c1", "-N2 -n4 -c1", "-n3 --ntasks-per-node=1", "-m cyclic"},
		"-N2 --exclusive":         {"--cpu-bind=cores", "-n4", "-c2", "--ntasks-per-node=2", "-N1 -n2 -c1"},
		"-N2 -n2 --exclusive":     {"-n4", "-n3", "-N1 --ntasks=2"},
		"-N3 -n6 -m cyclic":       {"-c1", "-c1 -m block"},
	}
	for job, steps := range lines {
		t.Run(job, func(t *testing.T) {
			// Slurm 22.05's srun does not inherit the job's --cpus-per-task.
			const script = `gorun=$1; shift
				test -z "$SLURM_CPUS_PER_TASK" || export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
				for line; do for launcher in srun "$gorun"; do
					"$launcher" $line sh -c 'echo ${GORUN_RANK:-$SLURM_PROCID}:$(hostname)' | sort | xargs
				done; done`
			flags := slices.Concat([]string{"-Q"}, strings.Fields(job), []string{"sh", "-c", script, "sh"})
			run := harness.Command(t, "salloc", slices.Concat(flags, []string{harness.Binary(t)}, steps)...)
			result := c.On("head", run).Run().WantStatus(0)
			got := strings.Split(result.Stdout, "\n")
			for i, step := range steps {
				if theirs, ours := got[2*i], got[2*i+1]; theirs == "" || ours != theirs {
					t.Errorf("%q: srun gives %q, and gorun %q\n%s", step, theirs, ours, result.Stderr)
				}
			}
		})
	}
}

// TestUnderSrunsName has a link named srun first in PATH, so gorun must look past it for the srun that starts agents.
func TestUnderSrunsName(t *testing.T) {
	c := harness.NewCluster(t, "CPUS=2")
	link := harness.Symlink(t, harness.Binary(t), "srun")
	path := "PATH=" + filepath.Dir(link) + ":" + filepath.Dir(harness.Binary(t)) + ":" + os.Getenv("PATH")
	shell := func(t *testing.T, script string) harness.Result {
		return c.On("head", harness.Command(t, "sh", "-c", script).Env(path)).Run()
	}
	wantLines := func(t *testing.T, result harness.Result, want ...string) {
		t.Helper()
		if got := slices.Sorted(strings.Lines(result.WantStatus(0).Stdout)); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q\n%s", got, want, result.Stderr)
		}
	}
	for _, launcher := range []string{"srun", "gorun srun"} {
		t.Run(launcher+" on a login node offers an allocation", func(t *testing.T) {
			refusal := shell(t, launcher+` -N2 --ntasks=3 -p all -t 5 -K1 sh -c 'echo $GORUN_RANK $(hostname)'`).
				WantStatus(125)
			reason, offer, _ := strings.Cut(refusal.Stderr, "\n")
			if !strings.Contains(reason, "get an allocation first") || refusal.Stdout != "" {
				t.Fatalf("got %q and %q", refusal.Stdout, refusal.Stderr)
			}
			wantLines(t, shell(t, strings.TrimPrefix(offer, "gorun:")), "0 n1\n", "1 n1\n", "2 n2\n")
		})
	}
	t.Run("a login node can plan", func(t *testing.T) {
		shell(t, "gorun plan srun -n1 true && srun --test-only -n1 true").WantStatus(0).WantMessages(0)
	})
	t.Run("with no configuration, the job runs here", func(t *testing.T) {
		wantLines(t, shell(t, "SLURM_CONF=/nonexistent srun hostname").WantMessages(0), "head\n")
	})
	t.Run("input variables", func(t *testing.T) {
		const script = "salloc -Q -N2 env SLURM_LABELIO=1 SLURM_WORKING_DIR=/etc srun pwd"
		wantLines(t, shell(t, script).WantMessages(0), "0: /etc\n", "1: /etc\n")
	})
}
