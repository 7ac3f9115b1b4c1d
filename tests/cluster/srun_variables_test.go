//go:build system

package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

// likeSrun runs a script in a job, once with srun and once with gorun as $run, and compares what it prints.
func likeSrun(t *testing.T, c harness.Cluster, job, script string) {
	t.Helper()
	var printed []string
	for _, launcher := range []string{"srun", harness.Binary(t) + " --dialect srun --lease off"} {
		dir := t.TempDir()
		text := "#!/bin/sh\nset -e\nexec >printed\nrun='" + launcher + "'\n" + script
		if err := os.WriteFile(filepath.Join(dir, "job"), []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
		c.AwaitFreeNodes(t) // the two runs must have the same nodes
		result := c.On("head", harness.Command(t, "sh", "-c", job+" ./job")).Dir(dir).Run()
		output, _ := os.ReadFile(filepath.Join(dir, "printed"))
		if result.Status != 0 || len(output) == 0 {
			log, _ := os.ReadFile(filepath.Join(dir, "log"))
			t.Fatalf("%s printed %s\n%s\n%s", launcher, output, log, result)
		}
		printed = append(printed, string(output))
	}
	if printed[0] != printed[1] {
		t.Errorf("in %s, srun printed\n%s\nand gorun\n%s", job, printed[0], printed[1])
	}
}

func TestRanksSeeWhatTheyWouldUnderSrun(t *testing.T) {
	c := harness.NewCluster(t, "CPUS=2")
	const names = "PROCID LOCALID NODEID GTIDS NTASKS NPROCS NNODES NODELIST JOB_NODELIST JOB_NUM_NODES " +
		"TASKS_PER_NODE NTASKS_PER_NODE STEP_NUM_TASKS STEP_NUM_NODES STEP_NODELIST STEP_TASKS_PER_NODE CPUS_PER_TASK"
	report := ` sh -c 'echo $SLURMD_NODENAME`
	for name := range strings.FieldsSeq(names) {
		report += " " + name + "=$SLURM_" + name
	}
	report += "' | sort\n"
	for job, lines := range map[string][]string{
		"salloc -Q -N3 -n6":               {"", "-n5 -m cyclic", "-N2 -n2 -w n2,n3 -c2", "-n3 --ntasks-per-node=1"},
		"sbatch -Q -W -o log -N1 -n2":     {"", "-n1 -c2", "--export=PATH"},
		"sbatch -Q -W -o log -N2 -n2 -c2": {"-c2", "-n4 -c1"},
	} {
		t.Run(job, func(t *testing.T) { likeSrun(t, c, job, "$run "+strings.Join(lines, report+"$run ")+report) })
	}
	t.Run("files", func(t *testing.T) {
		likeSrun(t, c, "salloc -Q -J name -N2 -n4", `say='echo out $SLURM_PROCID; echo err $SLURM_PROCID >&2'
			$run -o 'f-%J-%s' sh -c "$say"
			$run -l -o 'f-%j-%A-%a-%3t-%n-%N-%x-%u-%%-%q-%12t' -e f-%N sh -c "$say"
			$run --output=f-twice -e none sh -c "$say"
			$run --output=f-twice --open-mode=append -e none sh -c "$say"
			$run -o 'f-\%t' sh -c "$say"
			$run -o 1 sh -c "$say" 2>&1 | sort
			for f in f-*; do
				echo $f | sed "s/-$SLURM_JOB_ID-$SLURM_JOB_ID-/-/; s/^f-$SLURM_JOB_ID\././"; sort $f
			done`)
	})
	t.Run("multi-prog", func(t *testing.T) {
		likeSrun(t, c, "salloc -Q -N3 -n6", `printf '#!/bin/sh\nprintf "[%%s]" "$@"' >show
			chmod +x show
			cat >roles <<'END'
# a comment
  0,3 ./show "a b" x%ty%o 'c %t' \%t d\ e a#b #c
4-5,1 ./show %o \
more %o-%t
* ./show rest %t %o
END
			$run -o out%t --multi-prog roles last %t
			grep '' out?`)
	})
	t.Run("nested launchers", func(t *testing.T) {
		const script = `echo $SLURM_PROCID $($0 exec printenv GORUN_RANK) $($0 -np 1 hostname) ` +
			`$(srun --overlap -N1 -n1 -w n2 printenv SLURM_NTASKS)`
		job := harness.Gorun(t, "sh", "-c", script, harness.Binary(t)).Under("salloc", "-Q", "-N2", "-n3")
		c.On("head", job).Run().WantStatus(0).WantLines("0 0 n1 1", "1 1 n1 1", "2 2 n2 1")
	})
}
