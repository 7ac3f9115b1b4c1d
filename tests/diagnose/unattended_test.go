package diagnose

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gorun/internal/observe/crash"
	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// unattended prepares a rank as a direct launch does, with no agent. A shell turns its signal into a status, and prints
// nothing.
func unattended(t *testing.T, args ...string) *harness.Cmd {
	t.Helper()
	gorun := harness.Binary(t)
	env := append(crash.Unattended(nil, "rank 3 on n2", t.TempDir()),
		"GORUN_CRASH_REPORTER="+gorun, "LD_PRELOAD="+filepath.Join(filepath.Dir(gorun), "libgorun.so"))
	return harness.Command(t, "env", slices.Concat(env, args)...).Dir(t.TempDir()).
		Under("sh", "-c", `exec 3>&2 2>/dev/null; (exec "$@" 2>&3 3>&-); exit $?`, "sh")
}

func compileBystander(t *testing.T) string {
	t.Helper()
	testenv.Need(t, "eu-addr2line")
	return harness.Compile(t, "gcc", "tests/testdata/crash/bystander.c", debugFlags...)
}

func TestAnUnattendedRankReportsItsCrash(t *testing.T) {
	program := compileCrash(t)
	for _, c := range slices.Concat(commonCases, []crashCase{
		{"team-fault", segfaulted, "store:store fail:fault"},
		{"thread-heap", aborted, "free free_twice:free fail:heap"},
		{"fault once", segfaulted, faultCase.calls},
		{"fault repair", segfaulted, faultCase.calls},
		{"fault recover", segfaulted, faultCase.calls},
		{"overflow once", segfaulted, "recurse:recurse fail:overflow main:main"},
	}) {
		c.run(t, unattended(t), program).WantStderr("gorun: rank 3 on n2 was killed by SIG")
	}
	for _, handler := range []string{"once", "repair", "recover"} {
		unattended(t, program, "none", handler).Run().WantStatus(0).WantSilence()
	}

	fortran := harness.Compile(t, "gfortran", "tests/testdata/crash/crash.f90", "-g", "-O0", "-J", t.TempDir())
	unattended(t, fortran).Run().WantStatus(segfaulted).WantMessages(1).
		WantStderr("Program received signal SIGSEGV", "first:\n      solver::relax  crash.f90:9\n")
	unattended(t, fortran, "endless").Run().WantStatus(segfaulted).WantMessages(1).WantStderr(overflowed)
}

func TestAnUnattendedRankReportsOnceBehindAWrapper(t *testing.T) {
	program := compileCrash(t)
	for _, wrapper := range [][]string{
		{"bash", "-c", `"$0" "$@" 2>/dev/null; exit $?`},
		{testenv.Need(t, "strace"), "-f", "-o", os.DevNull},
		{"timeout", "1000"},
	} {
		for _, c := range []crashCase{faultCase, abortCase} {
			cmd := unattended(t, wrapper...).Then(program, c.args)
			result := cmd.Run().WantStatus(c.status).WantStderr("rank 3 on n2 has crashed")
			result.Stderr, _, _ = strings.Cut(result.Stderr, program+": line") // bash's own message
			c.want(t, result, program)
		}
	}
}

// All of this program's code is in a library with the name of an MPI.
func TestAnUnattendedRankReportsNoAbortInMPI(t *testing.T) {
	dir := t.TempDir()
	library := harness.CopyFile(t, compileCrash(t, "-shared", "-fPIC"), filepath.Join(dir, "libmpi.so"))
	program := filepath.Join(dir, "program")
	harness.Command(t, "gcc", "-o", program, library).Run().WantStatus(0)
	unattended(t, program, "abort").Run().WantStatus(aborted).WantMessages(0)
	unattended(t, program, "fault").Run().WantStatus(segfaulted).WantMessages(1)
}

func TestAGorunWithinAnUnattendedRankReportsInItsOwnWay(t *testing.T) {
	faultCase.run(t, unattended(t, harness.Binary(t), "-np", "1"), compileCrash(t)).
		WantStderr("gorun: rank 0 on " + harness.Hostname() + " was killed by SIGSEGV")
}

func TestTheReporterStaysOutOfTheProgramsWay(t *testing.T) {
	program := compileBystander(t)
	for _, how := range []string{"threads", "spent"} {
		unattended(t, program, how).Run().WantStatus(segfaulted).WantMessages(1).WantStderr("store  bystander.c:")
	}
	for _, deathTest := range []string{"fork", "exec"} {
		unattended(t, program, deathTest).Run().WantStatus(0).WantSilence()
	}
	for _, obstacle := range []string{"ulimit -v 100000", "exec <&- >&- 2>&-", "export GORUN_CRASH_REPORTER=/absent"} {
		unattended(t, "sh", "-c", obstacle+`; exec "$0"`, program).Run().WantStatus(segfaulted).WantSilence()
	}
}

func TestTheReporterLoadsNoneOfTheRanksTools(t *testing.T) {
	program, dir := compileBystander(t), t.TempDir()
	source := harness.WriteFile(t, dir, "tool.c", `#include <unistd.h>
		__attribute__((constructor)) static void greet(void) { if (write(1, "tool\n", 5) < 0) _exit(1); }`)
	tool := filepath.Join(dir, "tool.so")
	harness.Command(t, "gcc", "-shared", "-fPIC", "-o", tool, source).Run().WantStatus(0)
	result := unattended(t, "sh", "-c", `LD_PRELOAD=$1:$LD_PRELOAD exec "$0"`, program, tool).Run().WantMessages(1)
	if result.Stdout != "tool\n" || !strings.HasPrefix(result.Stderr, "gorun: ") {
		t.Errorf("want the tool in the program alone\n%s", result)
	}
}

// The stand-in for eu-addr2line holds the first report back until every rank's reporter has come to the lock. The first
// rank to die then ends the others, as srun -K1 does.
func TestRanksThatCrashTogetherGiveOneReport(t *testing.T) {
	program, dir := compileBystander(t), t.TempDir()
	harness.WriteFile(t, dir, "eu-addr2line", `#!/bin/sh
		echo >>resolved
		reporters() { for rank in $(cat ranks); do pgrep -P "$(pgrep -P $rank)" 2>/dev/null; done; }
		until [ $(for pid in $(reporters); do ls -l /proc/$pid/fd; done | grep -c socket:) = 4 ]; do sleep 0.01; done
		PATH=${PATH#*:} exec eu-addr2line "$@"`)
	testenv.Need(t, "pgrep")
	const job = `for _ in 1 2 3 4; do "$0" & echo $! >>ranks; done
		wait -n; kill -KILL $(jobs -p) 2>/dev/null; echo died >&2`
	result := unattended(t, "bash", "-c", job, program).Dir(dir).Env("PATH=" + dir + ":" + os.Getenv("PATH")).Run()
	before, _, _ := strings.Cut(result.WantMessages(1).Stderr, "died")
	resolved, _ := os.ReadFile(filepath.Join(dir, "resolved"))
	if !strings.Contains(before, "store  bystander.c:") || len(resolved) != 1 {
		t.Errorf("want one stack, resolved once, before any rank has died; it was resolved %d times\n%s",
			len(resolved), result)
	}
}

func TestAnUnattendedRanksCoreShowsTheFault(t *testing.T) {
	needCores(t)
	program, dir := compileBystander(t), t.TempDir()
	unattended(t, "sh", "-c", `ulimit -c 1000000; exec "$0" threads`, program).Dir(dir).Run().WantStatus(segfaulted).
		WantStderr("a core should follow: ", ", from "+dir+"\n")
	cores, _ := filepath.Glob(filepath.Join(dir, "*"))
	if len(cores) != 1 {
		t.Fatalf("want one core, got %v", cores)
	}
	gdb := harness.Command(t, testenv.Need(t, "gdb"), "-batch", "-nx", program, cores[0]).Run()
	if _, frame, _ := strings.Cut(gdb.Stdout, "#0 "); !strings.Contains(frame, "store () at") {
		t.Errorf("the core does not show the fault\n%s", gdb)
	}
}
