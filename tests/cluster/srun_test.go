//go:build system

package cluster

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gorun/internal/spec/srunline"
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

// TestUnderSrunsName has a link named srun first in PATH, so gorun must look past it for the real one.
func TestUnderSrunsName(t *testing.T) {
	c := harness.NewCluster(t, "CPUS=2")
	link := harness.Symlink(t, harness.Binary(t), "srun")
	path := "PATH=" + filepath.Dir(link) + ":" + filepath.Dir(harness.Binary(t)) + ":" + os.Getenv("PATH")
	shell := func(t *testing.T, script string) harness.Result {
		return c.On("head", harness.Command(t, "sh", "-c", script).Env(path)).Run()
	}
	const report = ` sh -c 'echo $GORUN_RANK $(hostname)'`
	t.Run("a login node asks Slurm for nodes", func(t *testing.T) {
		shell(t, "srun -Q -N2 --ntasks=3 -p all -t 5 -K1"+report).WantStatus(0).WantLines("0 n1", "1 n1", "2 n2")
	})
	t.Run("gorun's own start keeps off a login node", func(t *testing.T) {
		shell(t, "srun --direct-launch never -n1"+report).WantStatus(125).WantMessages(1).
			WantStderr("get an allocation first")
	})
	t.Run("gorun's own start in a job", func(t *testing.T) {
		shell(t, "salloc -Q -N2 srun --direct-launch never -lu --dist cyclic"+report).WantStatus(0).WantMessages(0).
			WantLines("0: 0 n1", "1: 1 n2")
	})
	t.Run("a login node can plan", func(t *testing.T) {
		shell(t, "gorun plan -q srun -n1 -p all --pty true").WantStatus(0).WantMessages(0)
	})
	t.Run("flags that are passed on", func(t *testing.T) {
		const line = `gorun --direct-launch always -n 2 -J chosen --wait 9 --propagate=STACK --msg-timeout 20 ` +
			`--compress --mpi none sh -c 'squeue -hs -o %j | grep -x chosen'`
		shell(t, "salloc -Q -N2 "+line).WantStatus(0).WantMessages(0).WantLines("chosen", "chosen")
	})
	t.Run("srun agrees on which flags need a value", func(t *testing.T) {
		const script = `for name; do echo "$name" $(srun --$name 2>&1 | head -1); done`
		names := srunline.BuiltIn()
		run := harness.Command(t, "sh", append([]string{"-c", script, "sh"}, names...)...).Env("LC_ALL=C")
		compared := 0
		for said := range strings.Lines(c.On("head", run).Run().WantStatus(0).Stdout) {
			if strings.Contains(said, "unrecognized option") || strings.Contains(said, "is ambiguous") {
				continue // it is another release's
			}
			needsValue := srunline.ArityOf(strings.Fields(said)[0]) == srunline.Required
			if compared++; needsValue != strings.Contains(said, "requires an argument") {
				t.Errorf("the table is wrong about %s", said)
			}
		}
		if compared < 100 {
			t.Errorf("srun knows only %d of the flags", compared)
		}
	})
}
