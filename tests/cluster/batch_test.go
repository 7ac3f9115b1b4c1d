//go:build system

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gorun/tests/internal/harness"
)

// A batchJob is a script that sbatch has taken, in which $gorun is gorun.
type batchJob struct {
	harness.Cluster
	id, dir string
}

func submit(t testing.TB, c harness.Cluster, flags, script string) batchJob {
	t.Helper()
	dir := t.TempDir()
	path := harness.WriteFile(t, dir, "job", "#!/bin/bash\n"+script+"\n")
	cmd := harness.Command(t, "sbatch", strings.Fields("--parsable -o output "+flags)...).Then(path).Dir(dir)
	id := c.On("head", cmd.Env("gorun="+harness.Binary(t))).Run().WantStatus(0).Stdout
	return batchJob{c, strings.TrimSpace(id), dir}
}

func (j batchJob) scancel(t *testing.T, flags string) {
	t.Helper()
	j.Shell(t, "head", "scancel "+flags+" "+j.id)
}

// output waits for the job to leave the queue.
func (j batchJob) output(t testing.TB) string {
	t.Helper()
	harness.Await(t, "the job's end", func() bool { return j.Shell(t, "head", "squeue -h -j "+j.id) == "" })
	// a missing file reads as empty, which fails the caller's check
	text, _ := os.ReadFile(filepath.Join(j.dir, "output"))
	return string(text)
}

func TestAStepOnTheScriptsNodeKeepsWhatTheScriptSetUp(t *testing.T) {
	c := harness.NewCluster(t, "CPUS=2")
	const inStep = `sh -c 'grep -qz ^SLURM_STEP_ID= /proc/$PPID/environ && echo step || echo child'`
	const gpus = " printenv CUDA_VISIBLE_DEVICES"
	for _, test := range []struct{ script, want string }{
		{`$gorun -np 1 ` + inStep, "step"},
		{`$gorun -np 1 --launcher fork ` + inStep, "child"},
		{`/usr/bin/time -o /dev/null $gorun -np 1 ` + inStep, "child"},
		{`unshare --mount $gorun -np 1 ` + inStep, "child"},
		{`nice -n 7 $gorun -np 1 nice`, "7"},
		{`ionice -c 3 $gorun -np 1 ionice`, "idle"},
		{`setarch -R $gorun -np 1 cat /proc/self/personality`, "00040000"},
		{`SLURM_CONF=/dev/null $gorun -np 1 ` + inStep, "child"}, // srun fails
		{`taskset -c 1 $gorun -np 1 printenv GORUN_CPUS`, "1"},
		{`ulimit -Ss 4321; $gorun -np 1 sh -c 'ulimit -s'`, "4321"},
		{`ulimit -Sl 44; $gorun -np 1 sh -c 'ulimit -l'`, "44"},
		{`CUDA_VISIBLE_DEVICES=1 $gorun -np 1` + gpus, "1"},
		{`CUDA_VISIBLE_DEVICES=1 $gorun -np 1 --gpu-bind single:1 -x CUDA_VISIBLE_DEVICES` + gpus, "1"},
		{`CUDA_VISIBLE_DEVICES=1 $gorun -np 1 --gpus-per-task 1` + gpus, "1"},
		{`CUDA_VISIBLE_DEVICES=1 $gorun -n 1 -c 1 --exact` + gpus, "1"},
		{`CUDA_VISIBLE_DEVICES=1 $gorun -n 2 --exact --gpus-per-task 1` + gpus + " | sort", "0\n1"},
		{`$gorun sh -c ': >up; exec sleep 999' & until [ -e up ]; do sleep 0.1; done
			$gorun inspect $! | grep -c ' sleep'; kill $!; wait`, "2"},
	} {
		job := submit(t, c, "-N1 -n2 --gres=gpu:2 -e errors", test.script)
		if got := job.output(t); got != test.want+"\n" {
			errors, _ := os.ReadFile(filepath.Join(job.dir, "errors"))
			t.Errorf("%s printed %q, want %q\n%s", test.script, got, test.want, errors)
		}
	}
}

func TestAJobThatNamesNoHostMovesToWhereThereIsRoom(t *testing.T) {
	const script = `run() {
			$gorun -np 2 --bind-to core sh -c "hostname; : >$1; until [ -e second ]; do sleep 0.1; done"
		}
		run first & until [ -e first ]; do sleep 0.1; done; run second; wait`
	got := submit(t, harness.NewCluster(t, "CPUS=2"), "-N2 -n4", script).output(t)
	if strings.Count(got, "n1\n") != 2 ||
		strings.Count(got, "n2\n") != 2 || strings.Contains(got, "gorun") {
		t.Errorf("want two ranks on each node, and no warning:\n%s", got)
	}
}

func TestALineAfterTheLossOfANodeSaysHowToGoOn(t *testing.T) {
	const script = `scontrol update node=n2 state=down reason=test
		$gorun -np 2 true; $gorun -np 2 --exclude n2 hostname`
	got := submit(t, harness.NewCluster(t, "CPUS=2"), "-N3 -n3 --no-kill", script).output(t)
	if !strings.Contains(got, "--exclude 'n2'") || !strings.Contains(got, "n1\n") || !strings.Contains(got, "n3\n") {
		t.Errorf("want a refusal that names n2, and then a rank on each of the others:\n%s", got)
	}
}

// BenchmarkLaunchInABatchScript times two ranks on the script's own node, beside srun and mpirun.
func BenchmarkLaunchInABatchScript(b *testing.B) {
	c := harness.NewCluster(b, "CPUS=2")
	launchers := []string{
		"$gorun -np 2", "srun -n 2", "mpirun.openmpi --allow-run-as-root -np 2", "$gorun -np 2 --launcher fork",
	}
	for name, program := range map[string]string{"true": "true", "output": "seq 3000000"} {
		b.Run(name, func(b *testing.B) {
			var script strings.Builder
			for _, launcher := range launchers {
				fmt.Fprintf(&script, "TIMEFORMAT=%%Rs; time %s %s >/dev/null\n", launcher, program)
			}
			times := make([]harness.Timings, len(launchers))
			for b.Loop() {
				for i, text := range strings.Fields(submit(b, c, "-N1 -n2", script.String()).output(b)) {
					took, err := time.ParseDuration(text)
					if err != nil {
						b.Fatal(err)
					}
					times[i] = append(times[i], took)
				}
			}
			step, srun, mpirun, fork := times[0].Median(), times[1].Median(), times[2].Median(), times[3].Median()
			b.ReportMetric(1000*step.Seconds(), "ms")
			b.ReportMetric(step.Seconds()/srun.Seconds(), "of-srun")
			b.ReportMetric(step.Seconds()/mpirun.Seconds(), "of-mpirun")
			b.ReportMetric(fork.Seconds()/mpirun.Seconds(), "fork-of-mpirun")
		})
	}
}
