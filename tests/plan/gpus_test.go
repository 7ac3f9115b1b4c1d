package plan

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

// In examples/four-gpus.xml, GPUs 0 and 1 are at CPUs 4-7, and GPUs 2 and 3 at CPUs 0-3.
func onFourGPUs(flags string) []string {
	return append(strings.Fields(flags), "--topology", harness.Path("examples/four-gpus.xml"))
}

func TestSrunsGPURequests(t *testing.T) {
	const (
		job     = "SLURM_JOB_ID=1 SLURM_JOB_NODELIST=a SLURM_JOB_CPUS_PER_NODE=8 "
		four    = job + "SLURM_NTASKS=4 SLURM_TASKS_PER_NODE=4 "
		oneEach = "0@4-5 1@6-7 2@0-1 3@2-3"
		twoEach = "0,1@4-7 2,3@0-3"
		allEach = "0,1,2,3@4-5 0,1,2,3@6-7 0,1,2,3@0-1 0,1,2,3@2-3"
		shared  = "0@4 0@5 1@6 1@7 2@0 2@1 3@2 3@3"
	)
	for _, c := range []struct{ environ, flags, want string }{
		{"", "--gpus-per-task=a100:1", oneEach},
		{"", "--tres-per-task=gres/gpu:a100=1,license/x=1", oneEach},
		{four + "SLURM_GPUS_PER_TASK=1", "-n 2 --tres-per-task=gres/gpu:2", twoEach},
		{"", "--gpus-per-task=1 --gpu-bind=closest", oneEach},
		{"", "--gpus-per-task=1 --gpu-bind=none", allEach},
		{"", "--gpus-per-task=1 --gpu-bind=none -n 2", "0,1,2,3@4-5 0,1,2,3@6-7"},
		{"", "--gpus-per-task=1 -G2", "0@4-7 2@0-3"},
		{"", "--gpus-per-task=1 --gpus-per-socket=1", "0@4-7 2@0-3"},
		{"", "--gpu-bind=none -n 2", "@0-3 @4-7"},
		{"", "--gres=gpu", "0@4-7"},
		{"", "--gres=gpu:mi250:4,nvme:1 -n 4", allEach},
		{"", "--gpus-per-node=2 -n 2", "0,2@4-7 0,2@0-3"},
		{"OMP_NUM_THREADS=4", "--gres=gpu:1 -n 2", "0@0-3 0@4-7"},
		{"", "--gres=gpu:1 -n 1 -c 2", "2@0-1"},
		{"ROCR_VISIBLE_DEVICES=1", "--gres=none -n 1", "@0-7"},
		{"", "--gpus=3 -n 3 --gpus-per-task=1 -H a:2,b:1", "0@4-7 2@0-3 0@4-7"},
		{"", "--ntasks-per-gpu=2", shared},
		{"", "--ntasks-per-gpu=2 --gpus=2", "0@4-5 0@6-7 2@0-1 2@2-3"},
		{"", "--ntasks-per-gpu=2 -n 4 -c 1 -m block:block", "2@0 2@1 3@2 3@3"},
		{"", "--gpu-bind=single:2 -n 8", shared},
		{"", "--gpu-bind=per_task:2", twoEach},
		{"", "--tres-bind=gres/gpu:verbose,per_task:2", twoEach},
		{"", "--gpu-bind=closest -n 4", "0,1@4-5 0,1@6-7 2,3@0-1 2,3@2-3"},
		{"", "--gpu-bind=closest -n 2 -c 4", "2,3@0-3 0,1@4-7"},
		{"", "--gpu-bind=map_gpu:3,0 -n 4", "3@0-1 0@4-5 3@2-3 0@6-7"},
		{"", "--gpu-bind=verbose,mask_gpu:0xC*2,3*2 -n 4", "2,3@0-1 2,3@2-3 0,1@4-5 0,1@6-7"},
		{"", "--gpu-bind=list:0,1:2-3 -n 2", twoEach},
		{"ROCR_VISIBLE_DEVICES=1,3", "--gpu-bind=map_gpu:1,0 -n 2", "3@0-3 1@4-7"},
		{"", "--gpus-per-task=1 --cpus-per-gpu=1", "0@4 1@5 2@0 3@1"},
		{"", "--gres=gpu:2 --cpus-per-gpu=2 -n 1 --cpu-bind=cores", "2,3@0-3"},
		{four + "SLURM_GPUS_PER_TASK=1", "", oneEach},
		{four + "SLURM_TRES_PER_TASK=cpu=2,gres/gpu:a100=1", "", oneEach},
		{four + "SLURM_TRES_PER_TASK=gres:gpu:1 SLURM_CPUS_PER_TASK=2", "--cpu-bind=cores", "2@0-1 0@4-5 3@2-3 1@6-7"},
		{four + "SLURM_GPUS_PER_TASK=1 SLURM_TRES_BIND=gres/gpu:per_task:1", "-n 2 --gpus-per-task=2", twoEach},
		{four + "SLURM_GPUS_PER_TASK=1 SLURM_TRES_BIND=gres/gpu:per_task:1", "--gpu-bind=none", allEach},
		{four + "SLURM_GPUS_PER_TASK=1 SLURM_GPU_BIND=none", "", allEach},
		{four + "SLURM_GPUS_PER_TASK=1 SLURM_GPU_BIND=closest", "-n 1 --gpus-per-task=0", "@0-7"},
		{four + "SLURM_GPUS_PER_TASK=1", "-n 2 --map-by core", "@0 @1"},
		{four + "SLURM_GPU_BIND=map_gpu:2,3,0,1", "", "2@0-1 3@2-3 0@4-5 1@6-7"},
		{
			job + "SLURM_TASKS_PER_NODE=2 SLURM_GPUS_PER_TASK=1 SLURM_CPUS_PER_TASK=4 ROCR_VISIBLE_DEVICES=0,1",
			"", "1@0-3 0@4-7",
		},
		{job + "SLURM_TASKS_PER_NODE=1 SLURM_NTASKS_PER_GPU=2 SLURM_GPUS_ON_NODE=4", "", shared},
	} {
		var got []string
		for _, rank := range planOf(t, strings.Fields(c.environ), onFourGPUs(c.flags)...).Ranks {
			got = append(got, rank.Env["ROCR_VISIBLE_DEVICES"]+"@"+rank.CPUs.String())
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s %s: got %q, want %s", c.environ, c.flags, got, c.want)
		}
	}
}

func TestTilesOfIntelGPUs(t *testing.T) {
	amd, err := os.ReadFile(harness.Path("examples/four-gpus.xml"))
	if err != nil {
		t.Fatal(err)
	}
	topology := filepath.Join(t.TempDir(), "intel.xml")
	intel := strings.NewReplacer("[1002:", "[8086:", "rsmi", "ze").Replace(string(amd))
	if err := os.WriteFile(topology, []byte(intel), 0o600); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, rank := range planOf(t, nil, "--topology", topology, "-n", "4", "--gpu-bind", "list:0.0:0.1:3.1").Ranks {
		got = append(got, rank.Env["ZE_AFFINITY_MASK"]+" "+rank.Env["ZE_FLAT_DEVICE_HIERARCHY"])
	}
	if want := []string{"0.0 COMPOSITE", "0.1 COMPOSITE", "3.1 COMPOSITE", "0.0 COMPOSITE"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestGPURequestsThatCannotBeMet(t *testing.T) {
	for flags, want := range map[string]string{
		"--gres=gpu:5":                            "has the GPUs 0-3",
		"--tres-per-task=cpu=2,gres/gpu=1":        "--cpus-per-task",
		"--gpus=5":                                "have 4",
		"--gpus=1 -n 2 --gpus-per-task=1":         "need 2",
		"--gpus-per-socket=3":                     "of each package",
		"--gpus-per-node=2 --gpus-per-task=1 -n3": "enough for 2",
		"--ntasks-per-gpu=1 -n 5":                 "enough for 4",
		"--gpu-bind=map_gpu:4":                    "listed for GPU 4",
		"--gpu-bind=list:0.0:0.1":                 "Intel",
		"--gpu-bind=list:0.0:1":                   "GPU.TILE",
		"--gpu-bind=mask_gpu:0":                   "hexadecimal",
		"--gpu-bind=map_gpu:0*16384,1":            "limit",
		"--gpu-bind=closet":                       "closest",
		"--gres=gpu:-1":                           "not a number",
		"--gpus-per-task=1 --ntasks-per-gpu=2":    "exclude each other",
		"--gpus=1 --cpus-per-gpu=2 -n 1 -c 2":     "exclude each other",
		"--cpus-per-gpu=2":                        "needs a count",
	} {
		wantRefusal(t, nil, onFourGPUs(flags), want)
	}
}

func TestEachPartitionOfACardIsAGPU(t *testing.T) {
	xml, err := os.ReadFile(harness.Path("examples/four-gpus.xml"))
	if err != nil {
		t.Fatal(err)
	}
	const last = `<object type="OSDev" name="rsmi3" osdev_type="1"/>`
	partitioned := strings.Replace(string(xml), last, last+strings.Replace(last, "rsmi3", "rsmi4", 1), 1)
	path := filepath.Join(t.TempDir(), "node.xml")
	if err := os.WriteFile(path, []byte(partitioned), 0o600); err != nil {
		t.Fatal(err)
	}
	plan := planOf(t, nil, "--topology", path, "--gpu-bind=closest", "-n", "1", "-c", "1")
	if got := plan.Ranks[0].GPUs; !slices.Equal(got, []int{2, 3, 4}) {
		t.Errorf("the GPUs at CPU 0 are %v", got)
	}
}

func TestRanksThatCrowdOnTheClosestGPUsAreAdvised(t *testing.T) {
	for flags, want := range map[string]bool{"-m block:block": true, "-m block:cyclic": false} {
		plan := planOf(t, nil, onFourGPUs("--gpu-bind=closest -n 4 -c 1 "+flags)...)
		if got := strings.Contains(strings.Join(plan.Advice, ""), "share 2 of the 4 GPUs"); got != want {
			t.Errorf("%s: advice is %q", flags, plan.Advice)
		}
	}
}

func TestSrunsRanksGoRoundTheGPUsOfOnePackage(t *testing.T) {
	data, err := os.ReadFile(harness.Path("examples/four-gpus.xml"))
	if err != nil {
		t.Fatal(err)
	}
	// The machine's two packages become groups, which leaves the whole machine as the only package.
	path := filepath.Join(t.TempDir(), "one-package.xml")
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(string(data), `"Package"`, `"Group"`)), 0o600); err != nil {
		t.Fatal(err)
	}
	for flags, want := range map[string]string{
		"--gpus-per-task=1":                "2@0 0@4 3@1 1@5",
		"--gpu-bind=closest":               "2,3@0 0,1@4 2,3@1 0,1@5",
		"--gpus-per-task=1 -m block:block": "2@0 3@1 0@2 1@3",
		"":                                 "@0 @1 @2 @3",
	} {
		var got []string
		for _, rank := range planOf(t, nil, append(strings.Fields(flags), "-n4", "-c1", "--topology", path)...).Ranks {
			got = append(got, rank.Env["ROCR_VISIBLE_DEVICES"]+"@"+rank.CPUs.String())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %s", flags, got, want)
		}
	}
}

func TestAnOversubscribedRankMayWantMoreGPUsThanTheJobUses(t *testing.T) {
	programs := strings.Fields("-n 1 --gpus-per-task 2 true : -n 5 --gpus 2 true")
	plan := planOf(t, nil, append(onFourGPUs("--oversubscribe -H a:8,b:8"), programs...)...)
	given := plan.Ranks[0].Env["ROCR_VISIBLE_DEVICES"]
	if len(given) != 1 || !strings.Contains(strings.Join(plan.Warnings, ""), "GPUs and there are 1") {
		t.Errorf("rank 0 has the GPUs %q, and the warnings are %q", given, plan.Warnings)
	}
}
