//go:build system

package cluster

import (
	"os/exec"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

// TestBatchJobsGetWhatTheyGetFromSrun runs a line under both launchers, in one job.
func TestBatchJobsGetWhatTheyGetFromSrun(t *testing.T) {
	c := harness.NewCluster(t, "CPUS=2")
	const report = `sh -c 'echo $SLURM_PROCID $(hostname) $(env -u OMP_NUM_THREADS nproc) cuda=$CUDA_VISIBLE_DEVICES ` +
		`$ROCR_VISIBLE_DEVICES $SLURM_STEP_GPUS $SLURM_GPUS_ON_NODE $SLURM_JOB_CPUS_PER_NODE $SLURM_MEM_PER_CPU'`
	const four = "-N2 --ntasks-per-node=2 "
	type request struct {
		job, line   string
		besideAStep bool
	}
	tests := []request{
		{job: four + "--gres=gpu:2"},
		{job: four + "--gres=gpu:2", line: "--gpus-per-task=1"},
		{job: four + "--gpus-per-task=1"},
		{job: four + "--gpus-per-task=fake:1", line: "-w n2 --nodes=1 -n1"},
		{job: "-n3 --gpus-per-task=1"},
		{job: "-N1 -n2 --gpus-per-task=1"},
		{job: "-N2 -n2 -c2 --gpus-per-task=2"},
		{job: "-N3 -n5 --gpus-per-task=1 -m cyclic"},
		{job: "-N3 -n6 -m plane=2"},
		{job: four + "--gpus=4"},
		{job: four + "--gpus=4", line: "--gpus-per-task=1"},
		{job: four + "--gpus=4", line: "-w n2 --nodes=1 -n2 --gpus=2"},
		{job: four + "--gpus=3"},
		{job: four + "--gpus=3 --no-kill", line: "--no-kill"},
		{job: four + "--gpus=2 --mem-per-gpu=100"},
		{job: four + "--gpus-per-node=2 --gpu-bind=map_gpu:1,0"},
		{job: "-N2 --gpus=4 --ntasks-per-gpu=1"},
		{job: "-N2 -n2 --gpus-per-socket=1 --sockets-per-node=1"},
		{job: "-N1 -n2 --gpus-per-task=1 : -N1 -n1 --gres=gpu:2", line: "--het-group=0,1"},
		{job: "-N1 -n1 : -N2 -n4 --gpus=3", line: "--het-group=0,1"},
		{job: four + "--mem-per-cpu=20 --gpus-per-task=1", besideAStep: true},
	}
	if version, _ := exec.Command("slurmd", "-V").Output(); !strings.Contains(string(version), " 22.") {
		tests = append(tests, request{job: "-n4 --ntasks-per-gpu=2"},
			request{job: "-N2 -n3 --tres-per-task=gres/gpu=1"})
	}
	for _, test := range tests {
		t.Run(test.job+" "+test.line, func(t *testing.T) {
			// Slurm 22.05's srun does not inherit the job's --cpus-per-task.
			script := "[ -z $SLURM_CPUS_PER_TASK ] || export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK\n" +
				"srun " + test.line + " " + report + " 2>/dev/null | sort; echo ---\n"
			if test.besideAStep {
				script += "srun sh -c ': >up; exec sleep 999' 2>/dev/null & until [ -e up ]; do sleep 0.1; done\n"
			}
			output := submit(t, c, test.job, script+"$gorun "+test.line+" "+report+" | sort").output(t)
			if theirs, ours, _ := strings.Cut(output, "---\n"); theirs == "" || ours != theirs {
				t.Errorf("srun and then gorun printed\n%s", output)
			}
		})
	}
}
