//go:build system

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

const always = "--direct-launch always "

// twoNodes names its nodes, since Slurm passes over those on which the last job is still ending.
const twoNodes = "-w n[1-2] -n4"

// placedAs is a rank that prints where the kernel has it, and what it was told.
const placedAs = `sh -c 'echo $GORUN_RANK $SLURM_PROCID $(hostname) $(grep Cpus_allowed_list /proc/self/status) ` +
	`$OMP_NUM_THREADS $OMP_PLACES $CUDA_VISIBLE_DEVICES $OMPI_COMM_WORLD_LOCAL_RANK $A $PWD $0'`

// inJob prepares a script in an allocation, or outside any if there are no flags. $gorun is gorun.
func inJob(t *testing.T, c harness.Cluster, flags, script string) *harness.Cmd {
	t.Helper()
	cmd := harness.Command(t, "bash", "-c", script).Dir(t.TempDir()).Env("gorun=" + harness.Binary(t))
	if flags != "" {
		cmd.Under("salloc", strings.Fields("-Q "+flags)...)
	}
	return c.On("head", cmd)
}

// wantAlike runs a line under two launchers in one job, and compares what they print, in any order.
func wantAlike(t *testing.T, c harness.Cluster, job, first, second, line string, status int) {
	t.Helper()
	const script = `run() { { "$@" %s; echo status $?; } | sort; }; run %s; echo ---; run %s`
	result := inJob(t, c, job, fmt.Sprintf(script, line, first, second)).Run().WantStatus(0)
	one, other, _ := strings.Cut(result.Stdout, "---\n")
	if one != other || strings.Count(one, "\n") < 2 || !strings.Contains(one, fmt.Sprintln("status", status)) {
		t.Errorf("%s and then %s printed\n%s", first, second, result)
	}
}

func TestDirectLaunch(t *testing.T) {
	if runtime.NumCPU() < 2 {
		testenv.Missing(t, "two CPUs")
	}
	c := harness.NewCluster(t, "CPUS=2")
	t.Run("srun's line is srun's", func(t *testing.T) { testSrunsLineIsSruns(t, c) })
	t.Run("tasks divide the step", func(t *testing.T) { testTasksDivideTheStep(t, c) })
	t.Run("both starts follow one plan", func(t *testing.T) { testBothStartsFollowOnePlan(t, c) })
	t.Run("choice", func(t *testing.T) { testChoiceOfStart(t, c) })
	t.Run("tools", func(t *testing.T) { testToolsOfADirectLaunch(t, c) })
	c.AwaitNothingLeft(t)
}

func testSrunsLineIsSruns(t *testing.T, c harness.Cluster) {
	const who = ` sh -c 'echo $SLURM_PROCID $(hostname) $SLURM_JOB_NAME $CUDA_VISIBLE_DEVICES $A $B "$@"' sh `
	roles := harness.WriteFile(t, t.TempDir(), "roles", "# a comment\n0,2 echo %t %o 'a  b'\n* echo \\\n rest\n")
	for _, test := range []struct{ job, line string }{
		{"-N2 -n4 --gres=gpu:2", "-lun4 --gpus-per-task 1 --dist cyclic" + who + `'' 'a b' '$HOME' --verify`},
		{twoNodes, "--export=NONE,A=1 -n2 /bin/" + who[1:]},
		{twoNodes, "-n3 --multi-prog " + roles + " more"},
		{twoNodes, "-N1 -n1" + who + "a : -N1 -n2" + who + "b"},
		{twoNodes, "-n3 cat <<<input"},
		{"-N1 -n1", `sh -c 'squeue -h -s -o %j; ls /proc/$$/fd; grep ^Sig[BI] /proc/self/status; ulimit -n'`},
		{"-N1 -n1 -J named", `-o %x.out echo hello && ls && cat *.out`},
		{"", "-N2 -n3" + who},
		{twoNodes, `-N1 -n2 sh -c 'test $SLURM_PROCID = 1 || srun --overlap -N2 -n4 grep _allowed: /proc/self/status'`},
	} {
		t.Run(test.line, func(t *testing.T) { wantAlike(t, c, test.job, "srun", "$gorun srun", test.line, 0) })
	}
	const allFail = `-n4 sh -c 'sleep 0.$SLURM_PROCID; echo ends; exit $SLURM_PROCID'`
	wantAlike(t, c, twoNodes, "srun", "$gorun srun", allFail, 3)
	oneIsMissing := harness.WriteFile(t, t.TempDir(), "roles", "0 echo ran\n1 ./missing\n")
	wantAlike(t, c, "-N1 -n2", "srun", "$gorun srun", "--multi-prog "+oneIsMissing+" || false", 1)
	wantAlike(t, c, "", "srun", "$gorun srun", "--no-such-flag true 2>&1", 255)
	inJob(t, c, "", `ln -s $gorun srun; test "$(./srun --version)" = "$(srun --version)"`).Run().WantStatus(0)
	t.Run("a site's script that runs gorun", func(t *testing.T) {
		dir := filepath.Dir(harness.WriteFile(t, t.TempDir(), "srun", "#!/bin/sh\nexec $gorun srun \"$@\"\n"))
		inJob(t, c, "-n1", "PATH="+dir+":$PATH srun printenv GORUN_CPUS").Run().WantStatus(0).WantLines("0")
	})
}

func testTasksDivideTheStep(t *testing.T, c harness.Cluster) {
	const show = ` sh -c 'echo $SLURM_PROCID $(taskset -cp $$ | cut -d: -f2) $OMP_NUM_THREADS $OMP_PLACES ` +
		`$(env | grep -c SLURM_GORUN)'`
	for line, want := range map[string][]string{
		"-n3":                            {"0 0 1 {0} 0", "1 1 1 {1} 0", "2 0,1 2 {0},{1} 0"},
		"-N1 -n2 --cpu-bind=sockets":     {"0 0,1 1 {0} 0", "1 0,1 1 {1} 0"},
		"-N1 -n2 --cpu-bind=none":        {"0 0,1 0", "1 0,1 0"},
		"-N1 -n1 -c2 --cpu-bind=none":    {"0 0,1 2 0"},
		"-N1 -n2 --cpu-bind=map_cpu:1,0": {"0 1 1 {1} 0", "1 0 1 {0} 0"},
		"-N1 -n1 --cpu-set 1":            {"0 1 1 {1} 0"},
		"-N1 -n1 --no-omp":               {"0 0,1 0"},
		"-N1 -n3 -O":                     {"0 0,1 1 0", "1 0,1 1 0", "2 0,1 1 0"},
	} {
		t.Run(line, func(t *testing.T) {
			inJob(t, c, twoNodes, "$gorun srun "+line+show).Run().WantStatus(0).WantMessages(0).WantLines(want...)
		})
	}
	// In the stub, this runtime would narrow both tasks' masks to the first CPU.
	const bound, preload = "OMP_PROC_BIND=true ", "LD_PRELOAD=libgomp.so.1 "
	for _, start := range []string{preload + "$gorun srun", "$gorun srun --export=ALL," + preload} {
		inJob(t, c, "-N1 -n2", bound+start+` sh -c 'echo $GORUN_CPUS ${LD_PRELOAD%:*} $(env | grep -c _PROGRAMS_)'`).
			Run().WantLines("0 libgomp.so.1 0", "1 libgomp.so.1 0")
	}
	prolog := harness.WriteFile(t, t.TempDir(), "prolog", "#!/bin/sh\necho export GOMEMLIMIT=x")
	breaksServer := "--task-prolog " + prolog
	inJob(t, c, "-n1", "$gorun srun "+breaksServer+" sh -c 'env | grep -c GORUN'").Run().WantStderr("unplaced").
		WantLines("0")
	inJob(t, c, "-n1", "$gorun -x A=1 srun "+breaksServer+" true").Run().WantStatus(125).WantStderr("cannot start")
	inJob(t, c, "-N1 -n2", "$gorun srun ./missing").Run().WantStatus(127).WantMessages(2).WantStderr(`"./missing"`)
	inJob(t, c, "-w n[1-2] -n2", `$gorun srun -N1 -n1 sh -c '$gorun --lease off hostname'`).Run().WantLines("n1", "n2")
}

func testBothStartsFollowOnePlan(t *testing.T, c harness.Cluster) {
	rankfile := harness.WriteFile(t, t.TempDir(), "ranks", "rank 0=n2 slot=1\nrank 1=n1 slot=0-1\nrank 2=n2 slot=0\n")
	for _, test := range []struct{ job, line string }{
		{"-N3 -n5", placedAs},
		{"-N3 -n6", "-np 5 --map-by node " + placedAs},
		{"-N3 -n6", "-np 7 --map-by ppr:3:node --oversubscribe " + placedAs},
		{"-N3 -n6", "-np 4 --map-by ppr:2:node " + placedAs},
		{"-N3 -n6", "-np 5 --map-by core " + placedAs},
		{twoNodes, "-np 2 --map-by ppr:1:node:pe=1 --cpu-set 1 " + placedAs},
		{twoNodes, "--rankfile " + rankfile + " " + placedAs},
		{twoNodes, "-np 1 -x A=1 -wdir /usr " + placedAs + " a : -np 3 " + placedAs + " b"},
		{twoNodes, "-np 7 --oversubscribe " + placedAs},
		{"-N2 -n4 --gpus-per-task=1", placedAs},
		{"-N1 -n2 : -N2 -n2", placedAs + " a : " + placedAs + " b"},
		{twoNodes, "--label --stdin 3 cat <<<input"},
		// Slurm 22.05 can drop the end of a burst that a task's exit follows at once.
		{twoNodes, `-np 1 sh -c 'yes 123456789 | head -c 120000 >&2; sleep 0.5' 2>&1 | { sleep 2.5; wc -c; }`},
	} {
		t.Run(test.line, func(t *testing.T) { wantAlike(t, c, test.job, "$gorun", "$gorun "+always, test.line, 0) })
	}
	const oneFails = `sh -c 'test $GORUN_RANK = 2 || exec sleep 999; echo failing; exit 3'`
	wantAlike(t, c, twoNodes, "$gorun", "$gorun "+always, oneFails, 3)
	const othersFailLater = `sh -c 'trap "exit 9" TERM; test $GORUN_RANK = 2 && sleep 0.5 && echo failing && exit 3; ` +
		`sleep 999 & wait'`
	wantAlike(t, c, twoNodes, "$gorun", "$gorun "+always, othersFailLater, 3)
	wantAlike(t, c, twoNodes, "env SLURM_WAIT=1 $gorun", "env SLURM_WAIT=1 $gorun "+always,
		`-np 2 sh -c 'sleep $((3 * GORUN_RANK)); echo done'`, 0)
}

func testChoiceOfStart(t *testing.T, c harness.Cluster) {
	const parent = ` sh -c 'cat /proc/$PPID/comm'`
	for _, test := range []struct{ line, parent, because string }{
		{"-n 1", "gorun", "nothing calls for"},
		{"srun -n 1", "slurmstepd", "srun's name"},
		{always + "-n 1", "slurmstepd", "--direct-launch always"},
		{"--direct-launch never srun -n 1", "gorun", "--direct-launch never"},
		{"-n 1 --task-prolog /bin/true", "slurmstepd", "only srun can serve --task-prolog"},
	} {
		inJob(t, c, "-N2", "$gorun -v "+test.line+parent).Run().WantStatus(0).WantStderr(test.because).
			WantLines(test.parent)
	}
	for _, test := range []struct{ job, line, cause string }{
		{"", always, "Slurm job"},
		{"-N1", always + "--timestamp-output", "--timestamp-output"},
		{"-N1", "--timestamp-output srun", "--timestamp-output"},
		{"-N1", "--direct-launch never --task-prolog /bin/true", "--task-prolog"},
		{"-N1 -n2", always + "-np 2 --map-by ppr:2:node:pe=2", "2 cores"},
	} {
		inJob(t, c, test.job, "$gorun "+test.line+" touch started; echo $? *").Run().WantStderr(test.cause).
			WantLines("125 *")
	}
}

func testToolsOfADirectLaunch(t *testing.T, c harness.Cluster) {
	for _, start := range []string{"srun -N2 -n3 ", always + "-n 3 "} {
		t.Run(start, func(t *testing.T) {
			run := func(flags, command string) harness.Result {
				return inJob(t, c, twoNodes, "$gorun "+flags+" "+start+command).Run()
			}
			run("--wrap 'env A={rank}:{cpus}'", "printenv A").WantStatus(0).WantLines("0:0", "1:1", "2:0-1")
			run("--wrap 'env A={size}:{first_host}'", "printenv A").WantStatus(0).WantLines("3:n1", "3:n1", "3:n1")
			// The stand-in gives its program every CPU.
			inJob(t, c, twoNodes, "PATH="+filepath.Dir(harness.Likwid)+":$PATH $gorun --likwid L2 "+start+
				"grep Cpus_allowed_list /proc/self/status | cut -f2").Run().WantLines("0", "0-1", "1")
			run("--timeout 1", "sleep 999").WantStatus(124).
				WantStderr("nanosleep", "ranks 0-2", "3 ranks still running")

			const stray = `sh -c 'test $GORUN_RANK = 1 && exec taskset -c 0 sleep 1; sleep 1'`
			report := filepath.Join(t.TempDir(), "report")
			run("--verify", "sleep 1").WantStatus(0).WantStderr("ok: 3 threads of 3 ranks")
			run("--verify-report "+report, stray).WantStatus(123)
			text, _ := os.ReadFile(report)
			if ranks := harness.ParseVerifyReport(t, string(text)).Ranks; len(ranks) != 3 || ranks[1].Verdict == "ok" {
				t.Errorf("want rank 1 of 3 misplaced\n%s", text)
			}

			run("--summary-report "+report, `sh -c 'test $GORUN_RANK != 2 || { sleep 0.5; exit 7; }'`).WantStatus(7)
			text, _ = os.ReadFile(report)
			for part, count := range map[string]int{`"status": 0`: 2, `"status": 7`: 1, `"host": "n2"`: 1} {
				if strings.Count(string(text), part) != count {
					t.Errorf("want %s %d times\n%s", part, count, text)
				}
			}
		})
	}
	t.Run("a node that cannot call back", func(t *testing.T) {
		c.Shell(t, "head", `echo SrunPortRange=50000-50019 >>$SLURM_CONF; scontrol reconfigure
			nft add table inet t; nft add chain inet t in '{ type filter hook input priority 0; }'
			nft add rule inet t in ip saddr 10.77.0.2 tcp dport 50019 reject with tcp reset`)
		inJob(t, c, "", "$gorun --verify --summary srun -w n[1-2] sleep 1").Run().WantStatus(0).
			WantStderr("what was seen on n2 is lost", "rank 1 not observed", "rank 0 in place")
		inJob(t, c, "", "$gorun --timeout 1 --verify-report r srun -w n2 sleep 999; echo $? $(grep -c version r)").
			Run().WantStderr("timed out", "no node has reported").WantLines("124 1")
	})
}

// The stub of a watched task stays as the program's parent, and must neither lose a signal nor repeat one.
func TestSignalsReachEachRankOfADirectLaunchOnce(t *testing.T) {
	for _, tracker := range []string{"linuxproc", "pgid"} {
		t.Run(tracker, func(t *testing.T) {
			t.Parallel()
			c, ranks := harness.NewCluster(t, "CPUS=2", "PROCTRACK="+tracker), harness.NewCheckpoint(t, 2, 1)
			job := submit(t, c, "-w n[1-2] -n2", "$gorun --summary srun "+ranks.Line())
			ranks.Await("ready")
			job.scancel(t, "--signal=USR1")
			ranks.AwaitSignal(syscall.SIGUSR1)
			job.scancel(t, "--signal=TERM")
			ranks.Await("saved")
			if output := job.output(t); !strings.Contains(output, "summary: 2 ranks on 2 nodes") {
				t.Errorf("want a summary\n%s", output)
			}
			ranks.WantOnceEach(syscall.SIGUSR1, syscall.SIGTERM)

			// srun would answer these by killing the ranks. They go to gorun's whole process group, as timeout's do.
			ranks = harness.NewCheckpoint(t, 2, 1)
			job = submit(t, c, "-N3 -n3", // the step leaves out a node of the job
				"setsid $gorun "+always+"-np 2 "+ranks.Line()+" & echo $! >/run/gorun.pid; wait $!; echo status $?")
			ranks.Await("ready")
			for _, sig := range []syscall.Signal{syscall.SIGXCPU, syscall.SIGTERM} {
				c.Shell(t, "n1", fmt.Sprintf("kill -%d -$(cat /run/gorun.pid)", sig))
				ranks.AwaitSignal(sig)
			}
			ranks.Await("saved")
			if output := job.output(t); !strings.Contains(output, "status 143") {
				t.Errorf("want the status of SIGTERM, although the ranks have exited with 0\n%s", output)
			}
			ranks.WantOnceEach(syscall.SIGXCPU, syscall.SIGTERM)
			c.AwaitNothingLeft(t)
		})
	}
}
