package diagnose

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

const (
	crashSource = "tests/testdata/crash/crash.c"
	segfaulted  = 128 + int(syscall.SIGSEGV)
	aborted     = 128 + int(syscall.SIGABRT)
	overflowed  = "the stack overflowed"
)

var debugFlags = []string{"-g", "-O0", "-pthread"}

func compileCrash(t *testing.T, flags ...string) string {
	t.Helper()
	testenv.Need(t, "eu-addr2line")
	return harness.Compile(t, "gcc", crashSource, slices.Concat(debugFlags, flags)...)
}

// A crashCase is a way to crash, with the calls that lead there. Each call is the name of a function and, after a
// colon, the comment that marks the call's line in crash.c.
type crashCase struct {
	args   string
	status int
	calls  string
}

var (
	faultCase   = crashCase{"fault", segfaulted, "store:store fail:fault main:main"}
	abortCase   = crashCase{"abort", aborted, "abort fail:abort main:main"}
	commonCases = []crashCase{
		faultCase,
		abortCase,
		{"overflow", segfaulted, "recurse:recurse fail:overflow main:main"},
		{"thread-overflow", segfaulted, "recurse:recurse fail:overflow"},
	}
)

// want checks the one message about the crash of a program, which has printed its pid.
func (c crashCase) want(t *testing.T, result harness.Result, program string) harness.Result {
	t.Helper()
	source, err := os.ReadFile(harness.Path(crashSource))
	if err != nil {
		t.Fatal(err)
	}
	pattern := `innermost call first:\n`
	if strings.HasPrefix(c.calls, "recurse") {
		pattern += `(?: +recurse  crash.c:\d+\n)?` // it may be the function's entry that overflows
	}
	for call := range strings.FieldsSeq(c.calls) {
		function, comment, _ := strings.Cut(call, ":")
		pattern += " +" + function
		if before, _, found := strings.Cut(string(source), "/* "+comment+" */"); found {
			pattern += fmt.Sprint("  crash.c:", strings.Count(before, "\n")+1)
		}
		pattern += `(?:  \(many times\))?\n`
	}
	if !regexp.MustCompile(pattern + "$").MatchString(result.Stderr) {
		t.Errorf("want a stack like %s\n%s", pattern, result)
	}
	if strings.Contains(result.Stderr, overflowed) != strings.Contains(c.args, "overflow") ||
		strings.Contains(result.Stderr, " in thread ") != strings.Contains(c.args, "-") {
		t.Errorf("the overflow or the thread is wrong\n%s", result)
	}
	pid := regexp.MustCompile(`pid \d+`).FindString(result.Stdout)
	return result.WantMessages(1).WantStderr(pid+" ("+program+") got SIG", "core")
}

func (c crashCase) run(t *testing.T, cmd *harness.Cmd, program string) harness.Result {
	t.Helper()
	cmd.Exec.Args = slices.Concat(cmd.Exec.Args, []string{program}, strings.Fields(c.args))
	result := cmd.Dir(t.TempDir()).Run().WantStatus(c.status)
	if left := cmd.Leftovers(); len(left) > 0 {
		t.Errorf("files are left: %v", left)
	}
	return c.want(t, result, program)
}

func TestACrashIsExplained(t *testing.T) {
	program := compileCrash(t)
	for _, c := range slices.Concat(commonCases, []crashCase{
		{"team-fault", segfaulted, "store:store fail:fault"},
		{"team-abort", aborted, "abort fail:abort"},
		{"thread-heap", aborted, "free free_twice:free fail:heap"},
	}) {
		c.run(t, harness.OneRank(t), program)
	}
	faultCase.run(t, harness.OneRank(t), compileCrash(t, "-no-pie")).WantStderr("at address 0x0")
	// The unwinder crashes on this stack, which must not change the signal.
	harness.OneRank(t, program, "smash").Run().WantStatus(aborted).WantStderr("smash  crash.c:")
	if runtime.GOARCH == "amd64" {
		crashCase{"call", segfaulted, "fail:call main:main"}.run(t, harness.OneRank(t), program)
	}
}

func TestAnMPIRanksCrashIsExplained(t *testing.T) {
	testenv.Need(t, "eu-addr2line")
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		program := library.CompileFile(t, crashSource, append([]string{"-DWITH_MPI"}, debugFlags...)...)
		for _, c := range commonCases {
			job := harness.Gorun(t, "-np", "2", "--oversubscribe").Env("OMPI_MCA_btl=self,vader")
			c.run(t, job, program).WantStderr("rank 1 on " + harness.Hostname() + " was killed by SIG")
		}
		for _, c := range []crashCase{faultCase, abortCase} {
			c.run(t, harness.NewTwoHosts(t).MPI("-np", "2", "--map-by", "node"), program).
				WantStderr("rank 1 on " + harness.HostB + " was killed by SIG")
		}
	})
}

// abortByPMI is a command that asks the PMI server to abort the job. It needs bash, since dash knows only descriptors
// of one digit.
const abortByPMI = `printf 'cmd=init pmi_version=1 pmi_subversion=1\ncmd=abort exitcode=14\n' >&$PMI_FD`

// Rank 1 stops its agent and dies. Rank 0 then aborts, and lets the agent go on when it gets SIGTERM for that.
func TestACrashThatIsHeardOfAfterAnAbortTakesTheBlame(t *testing.T) {
	t.Parallel()
	const script = `dir=$1; shift
		await() { until grep -qs "^State:.$1" "/proc/$(cat "$dir/$2" 2>/dev/null)/status"; do sleep 0.01; done; }
		if [ $GORUN_RANK = 1 ]; then
			await . ready; echo $PPID >"$dir/agent"; kill -STOP $PPID; await T agent; echo $$ >"$dir/rank"; exec "$@"
		fi
		trap 'kill -CONT $(<"$dir/agent")' EXIT; trap exit TERM; echo $$ >"$dir/ready"
		await Z rank; ` + abortByPMI + `; while :; do sleep 0.01; done`
	job := func(args ...string) *harness.Cmd {
		return harness.NewTwoHosts(t).Gorun(append([]string{"bash", "-c", script, "bash", t.TempDir()}, args...)...).
			Flags("-np", "2", "--map-by", "node", "--grace", harness.Forever)
	}
	program := compileCrash(t)
	for _, c := range []crashCase{faultCase, abortCase} {
		c.run(t, job(), program).WantStderr("rank 1 on "+harness.HostB+" was killed by SIG",
			"called MPI_Abort with code 14")
	}
	for end, status := range map[string]int{"kill -KILL $$": 137, "kill -PIPE $$": 14, "exit 3": 14} {
		job("sh", "-c", end).Run().WantStatus(status).WantMessages(1)
	}
}

func TestACrashAfterSIGTERMTakesNoBlame(t *testing.T) {
	const script = `if [ $GORUN_RANK = 0 ]; then until [ -e ready ]; do sleep 0.01; done; ` + abortByPMI + `
		else trap 'exec "$0" fault' TERM; touch ready; fi; while :; do sleep 0.01; done`
	harness.Gorun(t, "-np", "2", "--oversubscribe", "--grace", harness.Forever, "--print-all-exitcodes",
		"bash", "-c", script, compileCrash(t)).Dir(t.TempDir()).Run().WantStatus(14).WantStderr("rank 1: 139")
}

func TestACrashBehindAWrapperIsExplained(t *testing.T) {
	program := compileCrash(t)
	faultCase.run(t, harness.OneRank(t, "sh", "-c", `"$0" "$@"; exit $?`), program).WantStderr("exited with status 139")
	crashCase{"fault", 3, faultCase.calls}.run(t, harness.OneRank(t, "sh", "-c", `"$0" "$@" || exit 3`), program)
	// strace ends by sending itself the signal that killed its program.
	faultCase.run(t, harness.OneRank(t, testenv.Need(t, "strace"), "-o", os.DevNull), program)
	harness.OneRank(t, "sh", "-c", `"$0" fault; true`, program).Run().WantStatus(0).WantMessages(0)
}

func TestAFortranCrashIsExplained(t *testing.T) {
	testenv.Need(t, "eu-addr2line")
	program := harness.Compile(t, "gfortran", "tests/testdata/crash/crash.f90", "-g", "-O0", "-J", t.TempDir())
	harness.OneRank(t, program).Run().WantStatus(segfaulted).
		WantStderr("Program received signal SIGSEGV", "first:\n      solver::relax  crash.f90:9\n")
	harness.OneRank(t, program, "endless").Run().WantStatus(segfaulted).
		WantStderr(overflowed, "crash.f90:8  (many times)")
}

func TestAProgramsOwnCrashHandlerWorks(t *testing.T) {
	program := compileCrash(t)
	wantHandled := func(result harness.Result, times int) {
		t.Helper()
		if strings.Count(result.Stdout, "handled") != times {
			t.Errorf("want the handler to speak %d times\n%s", times, result)
		}
	}
	for handler, times := range map[string]int{"once": 1, "repair": 1, "recover": 0} {
		wantHandled(crashCase{"fault " + handler, segfaulted, faultCase.calls}.run(t, harness.OneRank(t), program),
			times)
		harness.OneRank(t, program, "none", handler).Run().WantStatus(0).WantSilence()
	}
	wantHandled(harness.OneRank(t, program, "fault", "exit").Run().WantStatus(int(syscall.SIGSEGV)), 1)
	result := harness.OneRank(t, "sh", "-c", `"$0" none recover; exit 3`, program).Run().WantStatus(3)
	if strings.Contains(result.Stderr, "SIGSEGV") {
		t.Errorf("a fault from which the program recovered is blamed\n%s", result)
	}
}

func TestToolsStillSeeACrash(t *testing.T) {
	gdb := harness.OneRank(t, testenv.Need(t, "gdb"), "-batch", "-nx", "-ex", "run", "-ex", "bt", "--args",
		compileCrash(t), "fault").Run().WantStatus(0).WantMessages(0)
	if !regexp.MustCompile(`#0 .*store \(\)`).MatchString(gdb.Stdout) {
		t.Errorf("gdb does not stop at the fault\n%s", gdb)
	}
	sanitized := compileCrash(t, "-fsanitize=address")
	harness.OneRank(t, sanitized, "thread-overflow").Run().WantStatus(1).WantStderr("AddressSanitizer: stack-overflow")
	harness.OneRank(t, sanitized, "thread-none").Env("ASAN_OPTIONS=detect_leaks=0").Run().WantStatus(0).WantSilence()
}

func TestACrashIsExplainedWithLess(t *testing.T) {
	program := compileCrash(t)
	harness.OneRank(t, program, "fault").Env("PATH=/absent").Run().WantStatus(segfaulted).
		WantStderr("  crash+0x", "install elfutils")
	harness.OneRank(t, compileCrash(t, "-s"), "fault").Run().WantStatus(segfaulted).WantStderr("  crash+0x")
	result := harness.OneRank(t, "--no-preload", program, "fault").Run().WantStatus(segfaulted)
	result.WantStderr("("+program+")", "core")
}

func needCores(t *testing.T) {
	t.Helper()
	pattern, _ := os.ReadFile("/proc/sys/kernel/core_pattern")
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_CORE, &limit)
	if strings.ContainsAny(string(pattern), "|@/") || limit.Max < 1<<30 {
		t.Skip("this machine does not write cores to the working directory")
	}
}

func TestACoreIsFound(t *testing.T) {
	needCores(t)
	for _, run := range []string{`exec "$0" fault`, `"$0" fault; exit $?`} {
		dir := filepath.Join(t.TempDir(), "a [b]")
		script := `mkdir "$1"; cd "$1"; ulimit -c $2; ` + run
		result := harness.OneRank(t, "sh", "-c", script, compileCrash(t), dir, "100000").Run().WantStatus(segfaulted)
		cores, _ := os.ReadDir(dir)
		if len(cores) != 1 {
			t.Fatalf("want one core, got %v\n%s", cores, result)
		}
		result.WantStderr("a core was written to " + filepath.Join(dir, cores[0].Name()) + "\n")
		harness.OneRank(t, "sh", "-c", script, compileCrash(t), dir, "0").Run().
			WantStderr("no core was written: `ulimit -c`")
	}
}

func TestACrashThatTheJobSurvivesIsExplained(t *testing.T) {
	harness.Gorun(t, "-np", "2", "--oversubscribe", "--no-kill", "sh", "-c",
		`[ $GORUN_RANK = 0 ] || exec "$0" fault`, compileCrash(t)).Dir(t.TempDir()).Run().WantStatus(0).
		WantStderr("(segmentation fault); the job goes on without it\n", "store  crash.c:")
}

func TestAllExitStatusesAreListed(t *testing.T) {
	harness.NewTwoHosts(t).Shell(`case $GORUN_RANK in 1) exit 7;; 2) kill -KILL $$;; esac`).
		Flags("--print-all-exitcodes", "--no-kill").Run().WantStatus(7).
		WantStderr("ranks 0,3: 0\n", "rank 1: 7\n", "rank 2: 137, from SIGKILL")
}
