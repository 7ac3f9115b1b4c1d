package diagnose

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gorun/internal/observe/stack"
	"gorun/internal/sys/procfs"
	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

const hangSource = "tests/testdata/hang/hang.c"

// hangTree is a pattern for the tree of hang.c's stacks. Its two verbs take the ranks that wait in MPI_Allreduce, and
// the host of rank 1.
const hangTree = `main  hang.c:16,17 +ranks 0-\d\n.*├─ MPI_Allreduce +%s\n` +
	`.*└─ read_input  hang.c:7 +rank 1 on %s, pid (\d+)   <- only this rank\n.*└─ sleep +rank 1\n`

// awaitStacks inspects a job until the stacks of its ranks match a pattern, and returns the pattern's groups.
func awaitStacks(t *testing.T, job *harness.Process, pattern string) (groups []string) {
	t.Helper()
	testenv.Need(t, "eu-stack")
	const attempts = 20
	var result harness.Result
	for range attempts {
		result = harness.Gorun(t, "inspect", "--stacks", strconv.Itoa(job.PID())).Run().WantStatus(0)
		if groups = regexp.MustCompile(pattern).FindStringSubmatch(result.Stdout); groups != nil {
			return groups
		}
	}
	t.Fatalf("want %s\n%s", pattern, result)
	return nil
}

func startReady(cmd *harness.Cmd, ranks int) *harness.Process {
	job := cmd.Start()
	job.AwaitStdout("ready", ranks)
	return job
}

func wantMatch(t *testing.T, result harness.Result, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(result.Stderr) {
		t.Errorf("want %s\n%s", pattern, result)
	}
}

func TestAnMPIJobGoesOnAfterItsStacksAreInspected(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		gate := filepath.Join(t.TempDir(), "gate")
		job := startReady(harness.Gorun(t, "-np", "3", "--oversubscribe", "sh", "-c", `timeout 200 "$@" | cat`, "sh",
			library.CompileFile(t, hangSource, "-g"), gate), 3)
		odd := awaitStacks(t, job, `(?s:   1  (\d+) +hang .*)`+fmt.Sprintf(hangTree, "ranks 0,2", `\S+`))
		if odd[1] != odd[2] {
			t.Errorf("the table has pid %s for rank 1, and the tree %s", odd[1], odd[2])
		}
		var report struct {
			Stacks []struct {
				Ranks  string
				Frames []stack.Frame
			}
		}
		result := harness.Gorun(t, "inspect", "--stacks", "--json", strconv.Itoa(job.PID())).Run().WantStatus(0)
		const want = "[{0,2 [main  hang.c:17 MPI_Allreduce]} {1 [main  hang.c:16 read_input  hang.c:7 sleep]}]"
		if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || fmt.Sprint(report.Stacks) != want {
			t.Errorf("want the stacks %s: %v\n%s", want, err, result)
		}
		harness.Command(t, "touch", gate).Run().WantStatus(0)
		if result := job.Wait().WantStatus(0); !strings.Contains(result.Stdout, "sum=3") {
			t.Errorf("the reduction went wrong\n%s", result)
		}
	})
}

func TestATimeoutShowsTheStacksOfMPIRanks(t *testing.T) {
	testenv.Need(t, "eu-stack")
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		program := library.CompileFile(t, hangSource, "-g")
		harness.RaiseLimit(t, "the ranks to hang", func(seconds string) bool {
			result := harness.Gorun(t, "-np", "2", "--oversubscribe", "--timeout", seconds, "--grace", "20",
				"--report-state-on-timeout", program).Run().WantStatus(124)
			if strings.Count(result.Stdout, "ready") < 2 || strings.Contains(result.Stderr, "MPI_Init") {
				return false
			}
			wantMatch(t, result, fmt.Sprintf(hangTree, `rank 0 on \S+ pid \d+`, `\S+`))
			wantMatch(t, result, `rank 1 on \S+ pid \d+: "hang", sleeping in \w*nanosleep, MPI initialized\n`)
			return true
		})
	})
}

// As Slurm does at a time limit, the test signals a rank as well as gorun.
func TestStacksOfMPIRanksOnTwoHostsAtASchedulersLimit(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		job := startReady(harness.NewTwoHosts(t).MPI("--map-by", "node", "--get-stack-traces", "--grace", "20",
			library.CompileFile(t, hangSource, "-g")), 4)
		tree := fmt.Sprintf(hangTree, "ranks 0,2-3", harness.HostB)
		odd, _ := strconv.Atoi(awaitStacks(t, job, tree)[1])
		if err := syscall.Kill(odd, syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		job.Signal(syscall.SIGTERM)
		result := job.Wait().WantStatus(143)
		wantMatch(t, result, tree)
		if strings.Contains(result.Stderr, "killing") {
			t.Errorf("a rank outlived SIGTERM\n%s", result)
		}
	})
}

func TestStacksOfOtherLanguagesAndStrippedPrograms(t *testing.T) {
	for name, c := range map[string]struct{ compiler, source, flag, want string }{
		"Fortran": {"mpif90.openmpi", "hang.f90", "-gdwarf", `solver::exchange  hang.f90:9,10\n.*MPI_Barrier `},
		"C++": {"g++", "hang.cpp", "-g",
			`└─ mesh::Grid<double>::refine\(double\)  hang.cpp:7\n +└─ pause +ranks 0-1\n`},
		"stripped": {"mpicc.mpich", "hang.c", "-s",
			`main +ranks 0-1\n├─ MPI_Allreduce  \(from hang\+0x\w+\) .*\n└─ .* rank 1 .*<- only this rank`},
	} {
		t.Run(name, func(t *testing.T) {
			flags := []string{c.flag}
			if name == "Fortran" {
				flags = append(flags, "-J"+t.TempDir())
			}
			program := harness.Compile(t, c.compiler, "tests/testdata/hang/"+c.source, flags...)
			job := startReady(harness.Gorun(t, "-np", "2", "--oversubscribe", program), 2)
			awaitStacks(t, job, c.want)
			job.Signal(syscall.SIGTERM)
			if result := job.Wait().WantStatus(143); strings.Contains(result.Stderr, "where the ranks") {
				t.Errorf("SIGTERM printed stacks unasked\n%s", result)
			}
		})
	}
}

func TestInspectReadsTheStacksOfAnotherLauncher(t *testing.T) {
	t.Parallel()
	program := harness.Compile(t, "g++", "tests/testdata/hang/hang.cpp", "-g")
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	if len(scope) > 0 && scope[0] != '0' && os.Geteuid() != 0 {
		t.Skip("Yama keeps inspect from another launcher's ranks")
	}
	job := startReady(harness.Command(t, "sh", "-c", `PMI_RANK=4 "$0" & PMI_RANK=5 "$0" & wait`, program), 2)
	awaitStacks(t, job, `main  hang.cpp:14 +ranks 4-5\n`)
}

func TestWithoutElfutilsATimeoutShowsStates(t *testing.T) {
	t.Parallel()
	sleep := testenv.Need(t, "sleep")
	harness.RaiseLimit(t, "the ranks to sleep", func(seconds string) bool {
		result := harness.Gorun(t, "-np", "2", "--oversubscribe", "--timeout", seconds, sleep, "1000").
			Env("PATH=" + t.TempDir()).Run().WantStatus(124)
		return regexp.MustCompile(`sleep: sleeping in \w*nanosleep +ranks 0-1\n.*install elfutils`).
			MatchString(result.Stderr)
	})
}

// withUnwinder starts a job with a stand-in for eu-stack, which stops the rank as a tracer does, and then runs a
// script.
func withUnwinder(t *testing.T, script string) (job *harness.Process, path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "eu-stack")
	harness.Command(t, "sh", "-c", `cat >"$0" && chmod +x "$0"`, path).
		Stdin("#!/bin/sh\nfor pid; do :; done\nkill -STOP $pid\n" + script).Run().WantStatus(0)
	cmd := harness.ShellRanks(t, 1, `echo ready; exec sleep 1000`).Flags("--get-stack-traces", "--grace", "2")
	return startReady(cmd.Env("PATH="+filepath.Dir(path)+":"+os.Getenv("PATH")), 1), path
}

func TestAnUnwinderThatHangsIsCutOff(t *testing.T) {
	t.Parallel()
	job, path := withUnwinder(t, `echo $$ >"$0.pid"; exec sleep 1000`)
	job.Signal(syscall.SIGTERM)
	result := job.Wait().WantStatus(143).WantStderr("in time")
	text, _ := os.ReadFile(path + ".pid")
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if _, left := procfs.ProcessStat(pid); left {
		t.Errorf("the unwinder is left\n%s", result)
	}
}

func TestAnUnwinderThatDiesLeavesNoRankStopped(t *testing.T) {
	t.Parallel()
	job, _ := withUnwinder(t, `kill -KILL $$`)
	pid, _ := strconv.Atoi(awaitStacks(t, job, `rank 0 on \S+ pid (\d+)`)[1])
	if stat, alive := procfs.ProcessStat(pid); !alive || stat.State == 'T' {
		t.Errorf("the rank's state is %q", stat.State)
	}
	job.Signal(syscall.SIGINT)
	job.Wait()
}

func TestACrowdOfRanksGoesOnAfterItsStacksAreRead(t *testing.T) {
	cpu := harness.NewOpenMPRank(t, harness.Libgomp).First
	cmd := harness.Gorun(t, "-np", "4", "--oversubscribe", "sh", "-c", `echo ready $$; while :; do :; done`)
	job := startReady(cmd.Under("taskset", "-c", cpu), 4)
	awaitStacks(t, job, `main +ranks 0-3`)
	for _, word := range regexp.MustCompile(`\d+`).FindAllString(job.Stdout(), -1) {
		pid, _ := strconv.Atoi(word)
		if stat, _ := procfs.ProcessStat(pid); stat.State != 'R' {
			t.Errorf("the state of process %d is %q", pid, stat.State)
		}
	}
	job.Signal(syscall.SIGTERM)
	job.Wait()
}
