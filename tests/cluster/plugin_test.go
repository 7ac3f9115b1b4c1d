//go:build system

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// plug writes plugstack.conf, which Slurm reads again for every step.
func plug(t testing.TB, c harness.Cluster, plugin string, arguments ...string) {
	t.Helper()
	line := fmt.Sprintln("optional", plugin, strings.Join(arguments, " "))
	if err := os.WriteFile(c.Dir+"/plugstack.conf", []byte(line), 0o644); err != nil {
		t.Fatal(err)
	}
}

// A job is an allocation of all the nodes, in which steps start sooner than jobs of their own would.
type job struct {
	harness.Cluster
	id string
}

func allocate(t testing.TB, c harness.Cluster) job {
	t.Helper()
	id := strings.TrimSpace(c.Shell(t, "head", "salloc -Q --no-shell -N3 --exclusive && squeue -h -o %i"))
	return job{c, id}
}

func (j job) srun(t testing.TB, args ...string) *harness.Cmd {
	t.Helper()
	return j.On("head", harness.Command(t, "srun", args...).Env("SLURM_JOB_ID="+j.id))
}

// sharing returns srun's arguments for two tasks that share a node's CPUs.
func sharing(args ...string) []string {
	return slices.Concat([]string{"-N1", "-n2", "--whole", "--cpu-bind=none"}, args)
}

// showPlaced is a task that prints whether gorun placed it.
var showPlaced = []string{"sh", "-c", `test -n "$GORUN_CPUS" && echo placed || echo alone`}

func TestPlugin(t *testing.T) {
	if runtime.NumCPU() < 2 {
		testenv.Missing(t, "two CPUs")
	}
	c, plugin := harness.NewCluster(t), harness.Plugin(t)
	plug(t, c, plugin, "timeout=60")
	t.Run("batch", func(t *testing.T) {
		const script = `sbatch -Q -W -o "$0" --gorun=on --wrap 'echo ${GORUN_CPUS:-alone}'; cat "$0"`
		c.On("head", harness.Command(t, "sh", "-c", script, c.Dir+"/out")).Run().WantStatus(0).WantLines("alone")
	})
	t.Run("daemons", func(t *testing.T) { testPluginLeavesDaemons(t, c) })
	t.Run("a script that runs gorun", func(t *testing.T) {
		run := harness.Command(t, "salloc", "-Q", "-N2", "-n2", "srun", "-N1", "-n1", "sh", "-c",
			showPlaced[2]+`; "$0" --lease off hostname`, harness.Binary(t))
		c.On("head", run).Run().WantStatus(0).WantMessages(0).WantLines("n1", "n2", "placed")
	})
	j := allocate(t, c)
	t.Run("MPI", func(t *testing.T) { testPluginWithMPI(t, j) })
	t.Run("as exec", func(t *testing.T) { testPluginDoesAsExec(t, j) })
	t.Run("launchers", func(t *testing.T) { testPluginLeavesLaunchers(t, j) })
	t.Run("refusals", func(t *testing.T) { testPluginRefusals(t, j) })
	t.Run("choice", func(t *testing.T) { testPluginChoice(t, j, plugin) })
	t.Run("broken gorun", func(t *testing.T) { testPluginWithBrokenGorun(t, j, plugin) })
	if states := c.Shell(t, "head", "sinfo -h -o %T"); states != "allocated\n" {
		t.Errorf("want no drained node, got %q", states)
	}
	c.AwaitNothingLeft(t)
}

func testPluginWithMPI(t *testing.T, j job) {
	for mpicc, mpi := range map[string]string{"mpicc.openmpi": "pmix", "mpicc.mpich": "pmi2"} {
		run := func(args ...string) harness.Result {
			return j.srun(t, append([]string{"--mpi=" + mpi}, args...)...).
				Env("OMPI_MCA_btl=^ofi", "OMPI_MCA_mpi_yield_when_idle=1").Run()
		}
		hello := harness.Hello(t, mpicc)
		want := run(sharing("--gorun=off", harness.Binary(t), "exec", hello)...).WantStatus(0).Masks()
		run(sharing(hello)...).WantStatus(0).WantMasks(want).WantMessages(0)
		if len(want) != 2 || slices.Equal(want[0], want[1]) {
			t.Errorf("%s: want two ranks on different CPUs, got %q", mpicc, want)
		}

		ring := harness.Compile(t, mpicc, "tests/testdata/mpi/ring.c")
		result := run("-N2", "-n4", "--ntasks-per-node=2", "--whole", "--cpu-bind=none", ring).WantMessages(0)
		if !strings.Contains(result.Stderr, "MPI_Abort(MPI_COMM_WORLD, 99)") { // see ring.c
			result.WantStatus(0)
		}
		result.WantLines("rank=0 sum=6 node=2 wrong=0", "rank=1 sum=6 node=2 wrong=0",
			"rank=2 sum=6 node=2 wrong=0", "rank=3 sum=6 node=2 wrong=0")
	}
}

func testPluginDoesAsExec(t *testing.T, j job) {
	// The shell counts its children and descriptors before the pipeline changes them.
	const show = `read -r children </proc/$$/task/$$/children; set -- /proc/$$/fd/*
		{ grep Cpus_allowed_list /proc/self/status; grep -c -m1 libgorun.so /proc/$$/maps; cat
		echo "children: $children; descriptors: $#"
		env | grep -E '^(K?OMP_|KMP_|LD_PRELOAD|TEXT|GORUN_(RANK|SIZE|LOCAL|CPUS))'; } | sed "s/^/$SLURM_PROCID /"`
	for flags, words := range map[string][]string{
		"on":                         nil,
		"--no-preload --cpu-set 0,1": {"--no-preload", "--cpu-set", "0,1"},
		`-x 'TEXT=$(a) %s=b; c'`:     {"-x", "TEXT=$(a) %s=b; c"},
	} {
		exec := slices.Concat([]string{"--gorun=off", harness.Binary(t), "exec"}, words, []string{"sh", "-c", show})
		want := strings.Split(j.srun(t, sharing(exec...)...).Stdin("input\n").Run().WantStatus(0).Stdout, "\n")
		slices.Sort(want)
		got := j.srun(t, sharing("--gorun="+flags, "sh", "-c", show)...).Stdin("input\n").Run()
		got.WantStatus(0).WantMessages(0).WantLines(want[1:]...)
	}

	// A step inside a placed task is placed anew.
	probe := harness.Libgomp.Probe(t)
	want := j.srun(t, sharing(probe)...).Run().WantStatus(0).Masks()
	inner := "exec srun --overlap " + strings.Join(sharing(), " ") + ` "$0"`
	j.srun(t, "-N1", "-n1", "--whole", "--cpu-bind=none", "sh", "-c", inner, probe).Run().WantStatus(0).WantMasks(want)

	programs := filepath.Join(t.TempDir(), "programs")
	if err := os.WriteFile(programs, []byte("0 "+probe+"\n1 "+probe+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	j.srun(t, sharing("--multi-prog", programs)...).Run().WantStatus(0).WantMessages(0).WantMasks(want)
	j.srun(t, sharing("no-such-program")...).Run().WantStatus(2).WantMessages(0).WantStderr("execve()")
	j.srun(t, sharing("--gorun=--report-bindings", "true")...).Run().WantStatus(0).WantMessages(2)
}

// wrongFlag fails any step that the plugin takes up.
const wrongFlag = "--gorun=--no-such-flag"

func testPluginLeavesDaemons(t *testing.T, c harness.Cluster) {
	const script = `show='echo ${GORUN_CPUS:-alone}'
		srun -n3 true; echo srun $?
		mpirun.openmpi --allow-run-as-root --mca rtc ^hwloc --bind-to none -np 3 --map-by node sh -c "$show" | xargs
		mpiexec.mpich -np 3 -ppn 1 sh -c "$show" </dev/null | xargs
		seq 1000000 | "$0" -v --lease off --stdin 2 wc -l | sort | xargs`
	run := harness.Command(t, "salloc", "-Q", "-N3", "-n3", wrongFlag, "sh", "-c", script, harness.Binary(t))
	result := c.On("head", run).Run().WantStatus(0).WantStderr("role=input", "unknown flag --no-such-flag")
	result.WantLines("0 0 1000000", "alone alone alone", "alone alone alone", "srun 125")
	if strings.Contains(result.Stderr, "input failed") {
		t.Errorf("want the step for gorun's input left alone\n%s", result)
	}
}

func testPluginLeavesLaunchers(t *testing.T, j job) {
	// The plugin leaves gorun's own helper processes and other launchers' daemons alone, whatever gorun's file is
	// called.
	dir := t.TempDir()
	for name, args := range map[string][]string{
		"launch": {"--gorun-role=slurm-agent"}, "renamed": {"--gorun-role=input"}, "gorun": nil, "mpiexec.hydra": nil,
		"prted": nil, "container": {"image", "/opt/bin/orted"}, "profiler": {"/opt/bin/gorun", "exec", "./app"},
		"env": {"A=b", "mpirun", "./app"}, "time": {"/usr/bin/mpiexec.hydra", "./app"},
	} {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte("#!/bin/sh\n"+showPlaced[2]), 0o755); err != nil {
			t.Fatal(err)
		}
		run := j.srun(t, slices.Concat([]string{"-N1", "-n1", wrongFlag, path}, args)...)
		run.Run().WantStatus(0).WantLines("alone")
	}
	withFiles := slices.Concat(sharing(showPlaced...), []string{"gorun", "mpirun.log"})
	j.srun(t, withFiles...).Run().WantLines("placed", "placed")
}

func testPluginRefusals(t *testing.T, j job) {
	for flags, reason := range map[string]string{
		"--no-such-flag": "unknown flag", "of": "on, off, or flags", "-np 2": "means nothing", "-x 'A": "Unterminated",
		"--map-by slot:pe=8000": "the launcher gave 2 ranks", "--wrap time": "cannot put time before the program",
	} {
		result := j.srun(t, sharing("--gorun="+flags, "echo", "ran")...).Run().WantStatus(125).WantStderr(reason)
		if result.Stdout != "" || strings.Count(result.Stderr, reason) != 1 {
			t.Errorf("want no task to run, and the reason once\n%s", result)
		}
	}
	// Without flags the user has asked gorun for nothing.
	result := j.srun(t, sharing(showPlaced...)...).Env("OMP_NUM_THREADS=many").Run()
	result.WantStatus(0).WantMessages(1).WantStderr("warning", "OMP_NUM_THREADS").WantLines("alone", "alone")
}

func testPluginChoice(t *testing.T, j job, plugin string) {
	for _, c := range []struct{ argument, flag, want string }{
		{"", "--gorun=off", "alone"},
		{"default=off", "-Q", "alone"},
		{"default=off", "--gorun=on", "placed"},
		{"default=off", "--gorun=--no-preload", "placed"},
		{"default=of", "-Q", "placed"},
	} {
		plug(t, j.Cluster, plugin, "timeout=60", c.argument)
		result := j.srun(t, sharing(append([]string{c.flag}, showPlaced...)...)...).Run().WantStatus(0)
		result.WantLines(c.want, c.want)
		if strings.Contains(result.Stderr, "ignoring") != (c.argument == "default=of") {
			t.Errorf("%s: want a message just for a wrong argument\n%s", c.argument, result)
		}
	}

	// The plugin leaves a shell on a terminal alone, but places the steps that the shell starts.
	plug(t, j.Cluster, plugin, "timeout=60")
	line := "srun " + strings.Join(sharing(), " ") + ` --pty sh -c 'eval "$SHOW"; srun --overlap -n1 sh -c "$SHOW"'`
	onTerminal := harness.Command(t, testenv.Need(t, "script"), "-qec", line, "/dev/null")
	result := j.On("head", onTerminal.Env("SLURM_JOB_ID="+j.id, "SHOW="+showPlaced[2])).Run().WantStatus(0)
	got := regexp.MustCompile(`[a-z]+`).FindAllString(result.Stdout, -1) // a terminal echoes the end of the input
	if !slices.Equal(got, []string{"alone", "placed"}) {
		t.Errorf("want the shell alone and its step placed\n%s", result)
	}
}

func testPluginWithBrokenGorun(t *testing.T, j job, plugin string) {
	prefix := harness.ShortTempDir(t)
	harness.Command(t, "sh", "-ec", `install -D "$0" "$1/$2"; mkdir "$1/bin"`, plugin, prefix, harness.PluginPath).
		Run().WantStatus(0)
	plug(t, j.Cluster, filepath.Join(prefix, harness.PluginPath), "timeout=1")
	const show = `echo ${A:-unset} $(grep Cpus_allowed_list /proc/self/status)`
	want := strings.TrimSpace(j.srun(t, "-N1", "-n1", "--whole", "--cpu-bind=none", "--gorun=off", "sh", "-c", show).
		Run().WantStatus(0).Stdout)
	for _, c := range []struct{ script, warning string }{
		{"", "No such file"},
		{"seq 7 900 >&2; exit 3", "status 3 and no answer: 7\n"},
		{"ulimit -c 0; kill -SEGV $$", "died of signal 11"},
		{"sleep 999", "no answer within 1 s"},
		{`printf 'c0\0sA=b\0' >&3`, "no answer"},
		{"exec yes >&3", "run as Slurm placed them"},
		{`printf 'c60000\0sA=b\0P\0' >&3`, "the kernel refused"},
		{`echo gorun: too few >&2; printf 'R\0' >&3`, "cannot place them: too few"},
	} {
		if c.script != "" {
			if err := os.WriteFile(prefix+"/bin/gorun", []byte("#!/bin/sh\n"+c.script), 0o755); err != nil {
				t.Fatal(err)
			}
		}
		result := j.srun(t, sharing("sh", "-c", show)...).Run().WantStatus(0).WantMessages(1).WantStderr(c.warning)
		result.WantLines(want, want)
	}
}

// BenchmarkPlugin times a step of one node, with the plugin and with none.
func BenchmarkPlugin(b *testing.B) {
	c, plugin := harness.NewCluster(b), harness.Plugin(b)
	j := allocate(b, c)
	for _, tasks := range []string{"1", "2"} {
		b.Run(tasks, func(b *testing.B) {
			step := []string{"-N1", "-n" + tasks, "--whole", "--overlap", "--cpu-bind=none", "true"}
			var with, without harness.Timings
			for b.Loop() {
				plug(b, c, plugin)
				with.Run(j.srun(b, step...))
				if err := os.Remove(c.Dir + "/plugstack.conf"); err != nil {
					b.Fatal(err)
				}
				without.Run(j.srun(b, step...))
			}
			b.ReportMetric(float64(with.Median()-without.Median())/float64(time.Millisecond), "ms-added")
			b.ReportMetric(with.Median().Seconds()/without.Median().Seconds(), "of-srun")
		})
	}
}
