//go:build system

package cluster

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// A containerSite has a plugin that changes a task's root, and a root that holds only the program /report.
type containerSite struct {
	harness.Cluster
	plugin, root string
	// env is that of the allocation, if there is one.
	env []string
}

// gorun runs a line, in which ROOT stands for the root and ~ for a blank within a word.
func (s containerSite) gorun(t *testing.T, line string, env ...string) harness.Result {
	t.Helper()
	args := strings.Fields(line)
	for i := range args {
		args[i] = strings.NewReplacer("ROOT", s.root, "~", " ").Replace(args[i])
	}
	return s.On("head", harness.Gorun(t, args...).Env(s.env...).Env(env...)).Run()
}

func (s containerSite) wantRefusal(t *testing.T, line string, reasons ...string) {
	t.Helper()
	if result := s.gorun(t, line).WantStatus(125).WantStderr(reasons...); result.Stdout != "" {
		t.Errorf("want no rank to start\n%s", result)
	}
}

// The masks are the kernel's, as the program reads them in its new root.
func TestTasksInAContainer(t *testing.T) {
	if runtime.NumCPU() < 2 {
		testenv.Missing(t, "two CPUs")
	}
	own := harness.Plugin(t)
	s := containerSite{
		Cluster: harness.NewCluster(t, "NODES=2", "CPUS=2"), root: t.TempDir(),
		plugin: harness.Compile(t, "gcc", "tests/testdata/spank_root.c", "-shared", "-fPIC"),
	}
	report := harness.Compile(t, "gcc", "tests/testdata/report.c", "-static")
	harness.Command(t, "sh", "-ec", `cp "$0" "$1"; mkdir "$1/usr" "$1/etc"`, report, s.root).Run().WantStatus(0)
	plug(t, s.Cluster, s.plugin)
	t.Run("a job of its own", func(t *testing.T) { testContainerInNewJob(t, s) })

	shown := s.Shell(t, "head", "salloc -Q --no-shell -N2 --exclusive && squeue -h -o %i")
	s.env = []string{
		"SLURM_JOB_ID=" + strings.TrimSpace(shown), "SLURM_JOB_NODELIST=n[1-2]", "SLURM_JOB_NUM_NODES=2",
		"SLURM_JOB_CPUS_PER_NODE=2(x2)", "SLURM_TASKS_PER_NODE=2(x2)",
	}
	t.Run("srun's line", func(t *testing.T) { testContainerOnSrunsLine(t, s) })
	t.Run("tools", func(t *testing.T) { testContainerWithTools(t, s) })
	t.Run("a plan", func(t *testing.T) { testContainerWithPlan(t, s) })
	t.Run("gorun's plugin", func(t *testing.T) {
		for _, plugins := range [][2]string{{own, s.plugin}, {s.plugin, own}} {
			harness.WriteFile(t, s.Dir, "plugstack.conf", "required "+plugins[0]+"\nrequired "+plugins[1]+"\n")
			s.gorun(t, "srun -N1 -n2 --root=ROOT /report LD_PRELOAD").WantStatus(0).WantMessages(0).
				WantLines("0 cpus=0 threads=1 unset", "1 cpus=1 threads=1 unset")
		}
		// Where gorun's plugin comes last, it sees that the task has stayed.
		last := harness.Command(t, "srun", "-N1", "-n1", "--greet", "grep", "-c", "-m1", "libgorun", "/proc/self/maps")
		s.On("head", last.Env(s.env...)).Run().WantStatus(0).WantLines("1")
	})
}

func testContainerInNewJob(t *testing.T, s containerSite) {
	s.gorun(t, "srun -N1 -n2 --root ROOT /report").WantStatus(0).WantLines("0 cpus=0 threads=1", "1 cpus=1 threads=1")
	s.gorun(t, "srun --exclusive --root=ROOT /report").WantStatus(0).WantLines("0 cpus=0,1 threads=2")
	for _, flags := range []string{"--hint=nomultithread", "--exclusive --gpus-per-task=1", "--gpus-per-task=1"} {
		s.gorun(t, "srun -N1 -n1 --root=ROOT "+flags+" /report").WantStatus(0).WantLines("0 cpus=0 threads=1")
	}
	inherited := harness.Gorun(t, "srun", "/report").Under("salloc", "-Q", "-n1", "-c2", "--root="+s.root)
	s.On("head", inherited).Run().WantStatus(0).WantLines("0 cpus=0,1 threads=2")
	planned := harness.Gorun(t, "-np", "2", "--direct-launch", "always", "/report").
		Under("salloc", "-Q", "-N1", "-n2", "--root="+s.root)
	s.On("head", planned).Run().WantStatus(0).WantLines("0 cpus=0 threads=1", "1 cpus=1 threads=1")
}

func testContainerOnSrunsLine(t *testing.T, s containerSite) {
	for line, want := range map[string][]string{
		"srun -n2 --root=ROOT /report LD_PRELOAD OMP_PLACES": {
			"0 cpus=0,1 threads=2 unset unset", "1 cpus=0,1 threads=2 unset unset",
		},
		"srun -n3 --container-image ROOT /report": {"0 cpus=0 threads=1", "1 cpus=1 threads=1", "2 cpus=0 threads=1"},
		"srun -N1 -n2 --cpu-bind=map_cpu:1,0 --container-image=ROOT /report": {
			"0 cpus=1 threads=1", "1 cpus=0 threads=1",
		},
		"srun -N1 -n1 -c2 --export=NONE --container-image=ROOT /report PATH":         {"0 cpus=0,1 threads=2 unset"},
		"-x A=1,2 srun -N1 -n1 -c2 --export=B=3 --container-image=ROOT /report A B":  {"0 cpus=0,1 threads=2 1,2 3"},
		"srun -N1 -n1 -c2 --export=OMP_NUM_THREADS=5 --container-image=ROOT /report": {"0 cpus=0,1 threads=5"},
		"srun -N1 -n1 --greet ROOT/report GREETED OMP_PLACES": {
			"0 cpus=0,1 threads=2 yes {0},{1}",
		},
		"srun -N1 -n1 --bcast=ROOT/copy ROOT/report": {"0 cpus=0,1 threads=2"},
	} {
		s.gorun(t, line).WantStatus(0).WantMessages(0).WantLines(want...)
	}
	s.gorun(t, "srun -N1 -n1 -c2 --container-image=ROOT /report", "OMP_NUM_THREADS=7").WantLines("0 cpus=0,1 threads=7")
	copied, _ := os.ReadFile(s.root + "/copy")
	if program, _ := os.ReadFile(s.root + "/report"); string(copied) != string(program) {
		t.Error("want --bcast to copy the program")
	}
}

func testContainerWithTools(t *testing.T, s containerSite) {
	s.wantRefusal(t, "srun -n2 --verify --container-image=ROOT /report", "--verify needs gorun in the tasks", "mount")
	s.wantRefusal(t, "srun -n2 --wrap /report~{rank} --root=ROOT x", "the wrapper /report needs gorun in the tasks")
	s.wantRefusal(t, "srun -n2 --summary --bcast ROOT/report", "--bcast copies only")
	s.gorun(t, "srun -N1 -n1 -c1 --wrap /report~a --container-image=ROOT b").WantLines("0 cpus=0 threads=1 a b")
	s.gorun(t, "srun -N1 -n1 --verify --container-image=/ ROOT/report OMP_PLACES").WantStatus(0).
		WantLines("0 cpus=0,1 threads=2 {0},{1}")
	s.gorun(t, "srun -N1 -n1 -c1 --timeout 0.3 --container-image=/ sleep 999").WantStderr("timed out")
}

func testContainerWithPlan(t *testing.T, s containerSite) {
	for line, want := range map[string][]string{
		"-np 2 --map-by ppr:1:node --cpu-set 1 -x A=b -wdir /usr --root ROOT /report A .": {
			"0 cpus=1 threads=1 b /usr", "1 cpus=1 threads=1 b /usr",
		},
		"-H n1:2 --container-image=ROOT -np 1 /report a~b it's %t : -H n1:2 -np 1 /report c": {
			"0 cpus=0 threads=1 a b it's %t", "1 cpus=1 threads=1 c",
		},
		// The nodes need different masks, so the ranks get equal shares.
		"-np 3 --container-image=ROOT /report": {"0 cpus=0 threads=1", "1 cpus=1 threads=1", "2 cpus=0 threads=1"},
		"-np 3 -H n2:1,n1:2 --container-image=ROOT /report SLURMD_NODENAME": {
			"0 cpus=0 threads=1 n2", "1 cpus=0 threads=1 n1", "2 cpus=1 threads=1 n1",
		},
	} {
		s.gorun(t, line).WantStatus(0).WantLines(want...)
	}
	ranks := harness.WriteFile(t, s.Dir, "ranks", "rank 0=n1 slot=0\nrank 1=n2 slot=1\n")
	s.wantRefusal(t, "--rankfile "+ranks+" --container-image=ROOT /report", "one list of masks")

	const differing = "--container-image=ROOT -H n1:2 -np 1 -x A=1 -wdir /usr /report A . : " +
		"-H n1:2 -np 1 -wdir /etc /report A ."
	s.wantRefusal(t, differing, "takes /usr/bin/env")
	harness.Command(t, "sh", "-c", `cp --parents /usr/bin/env $(ldd /usr/bin/env | grep -o '/[^ ]*') "$0"`, s.root).
		Run().WantStatus(0)
	s.gorun(t, differing).WantStatus(0).WantLines("0 cpus=0 threads=1 1 /usr", "1 cpus=1 threads=1 unset /etc")
}
