//go:build system

package observe

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// worker uses 0.6 s of CPU time, says so, and then sleeps.
const worker = `#!/bin/sh
while read -r ran _ < /proc/$$/schedstat && [ "$ran" -lt 600000000 ]; do :; done
echo worked; exec sleep 1000
`

// watchWorker runs a script as each of the ranks until the worker, which is its $0, has worked. It then checks that the
// verifier and the summary both count the worker for the last rank, and for no other.
func watchWorker(t *testing.T, ranks int, script string, prepare func(*harness.Cmd)) {
	t.Helper()
	dir := t.TempDir()
	program, reportPath := filepath.Join(dir, "worker"), filepath.Join(dir, "verify.json")
	if err := os.WriteFile(program, []byte(worker), 0o755); err != nil {
		t.Fatal(err)
	}
	cmd := harness.Gorun(t, "--verify-report", reportPath, "--use-hwthread-cpus", "--map-by", "hwthread",
		"--grace", "0.1", "-np", strconv.Itoa(ranks), "sh", "-c", script, program).Dir(dir)
	readSummary := harness.Summarized(t, cmd)
	prepare(cmd)
	job := cmd.Start()
	job.AwaitStdout("worked", 1)
	job.Signal(syscall.SIGTERM)
	result := job.Wait()

	text, err := os.ReadFile(reportPath)
	if err != nil {
		t.Fatalf("%v\n%s", err, result)
	}
	report, summary := harness.ParseVerifyReport(t, string(text)), readSummary()
	if strings.Contains(report.Kinds(), "outside-mask") {
		t.Errorf("a rank is blamed for a process that is not its own\n%s", result)
	}
	for rank := range ranks {
		hasWorker, busy := rank == ranks-1, false
		for _, thread := range report.Ranks[rank].Threads {
			busy = busy || thread.Busy
		}
		if used := summary.Ranks[rank].CPUSeconds; busy != hasWorker || used >= 0.5 != hasWorker {
			t.Errorf("rank %d: busy for --verify is %v, and --summary counts %v s\n%s", rank, busy, used, result)
		}
	}
}

func TestVerifyAndSummaryCountAChildThatLeavesItsRank(t *testing.T) {
	testenv.Need(t, "setsid")
	for name, start := range map[string]string{
		"in a session of its own":       `setsid "$0" &`,
		"without its variables as well": `setsid env -i "$0" &`,
		"as an orphan":                  `(env -i "$0" &);`,
		"as a daemon":                   `(setsid "$0" &);`,
	} {
		t.Run(name, func(t *testing.T) { watchWorker(t, 1, start+" exec sleep 1000", func(*harness.Cmd) {}) })
	}
}

// reusePID waits until the process $old is gone, and then runs the shell command $1 in a process with the same pid.
// It tries again if some thread has taken the pid first.
const reusePID = `reuse() {
	while [ -e /proc/$old ]; do sleep 0.01; done
	until echo $((old - 1)) > /proc/sys/kernel/ns_last_pid; sh -c "[ \$\$ != $old ] || $1" "$0" & [ $! = $old ]; do
		wait $!
	done
}
`

func TestVerifyAndSummaryAreNotMisledByAPIDThatIsUsedAgain(t *testing.T) {
	testenv.Need(t, "setsid")
	harness.NewOpenMPRank(t, harness.Libgomp) // the two ranks need a CPU each
	// The namespace's first process starts a stranger that is no rank's, and passes the test's signal on to gorun.
	const first = `sleep 1000 & export STRANGER=$!; "$@" & trap "kill $!" TERM; wait $!; wait $!`
	inNamespace := func(cmd *harness.Cmd) {
		cmd.Under("sh", "-c", "mount -t proc proc /proc || exit; "+first, "sh")
		cmd.Exec.SysProcAttr = &syscall.SysProcAttr{
			Setpgid: true, Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
	}
	const ofRank0, ofStranger = `read -r old < pid; `, `old=$STRANGER; kill $old; `
	for name, reuse := range map[string]string{
		"an ended rank's pid":           ofRank0 + `reuse 'exec "$0"'`,
		"an ended rank's session":       ofRank0 + `reuse 'exec setsid "$0"'`,
		"its session, without a leader": ofRank0 + `reuse 'exec setsid sh -c "$0 &"'`,
		"a stranger's pid":              ofStranger + `reuse 'exec "$0"'`,
	} {
		t.Run(name, func(t *testing.T) {
			const rank0 = `if [ $GORUN_RANK = 0 ]; then sleep 0.3; echo $$ > pid; exit; fi
				until [ -s pid ]; do sleep 0.01; done; `
			watchWorker(t, 2, reusePID+rank0+reuse+"; exec sleep 1000", inNamespace)
		})
	}
}

// brief uses 20 ms of CPU time, so that few samples see it.
const brief = `while read -r ran _ < /proc/$$/schedstat && [ "$ran" -lt 20000000 ]; do :; done`

func TestSummaryAddsAnOrphansTimeToThatOfChildrenWhichNoSampleSaw(t *testing.T) {
	for name, start := range map[string]string{
		"a daemon":                       `(setsid sh -c "$0" >out &);`,
		"a child that is not waited for": `setsid sh -c "$0" >out &`,
	} {
		t.Run(name, func(t *testing.T) {
			script := start + ` for i in $(seq 30); do sh -c "$1"; done; until [ -s out ]; do sleep 0.1; done; sleep 2`
			cmd := harness.Gorun(t, "-np", "1", "sh", "-c", script, worker, brief).Dir(t.TempDir())
			readSummary := harness.Summarized(t, cmd)
			result := cmd.Run().WantStatus(0)
			if used := readSummary().Ranks[0].CPUSeconds; used < 1.15 || used > 1.7 {
				t.Errorf("0.6 s of each kind come to %v s\n%s", used, result)
			}
		})
	}
}

func TestASleepingDaemonDoesNotProlongItsRank(t *testing.T) {
	const script = `if [ $GORUN_RANK = 0 ]; then (setsid sleep 1000 >/dev/null 2>&1 &); else sleep 3; fi`
	cmd := harness.Gorun(t, "--oversubscribe", "-np", "2", "sh", "-c", script)
	readSummary := harness.Summarized(t, cmd)
	result := cmd.Run().WantStatus(0)
	if ranks := readSummary().Ranks; ranks[0].Seconds > ranks[1].Seconds/2 {
		t.Errorf("the ranks lasted %v s and %v s\n%s", ranks[0].Seconds, ranks[1].Seconds, result)
	}
}
