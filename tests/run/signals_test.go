package run

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"gorun/tests/internal/harness"
)

func TestLaunchPassesOnSignals(t *testing.T) {
	t.Parallel()
	// Rank 0 is gone early, and the others still get their time.
	const script = `[ $GORUN_RANK = 0 ] && echo $$ >"$TMPDIR/first" && exit
		until [ -s "$TMPDIR/first" ] && ! kill -0 $(cat "$TMPDIR/first") 2>&-; do sleep 0.01; done
		trap 'echo noted' USR1 USR2; trap 'sleep 0.1; echo saved; exit 0' INT TERM
		echo ready; while :; do sleep 0.05; done`
	for signal, notice := range map[syscall.Signal]syscall.Signal{
		syscall.SIGINT: syscall.SIGUSR1, syscall.SIGTERM: syscall.SIGUSR2,
	} {
		job := harness.ShellRanks(t, 3, script).Flags("--grace", harness.Forever).Start()
		job.AwaitStdout("ready", 2)
		job.Signal(notice)
		job.AwaitStdout("noted", 2)
		job.Signal(signal)
		job.Wait().WantStatus(128+int(signal)).WantLines("noted", "noted", "ready", "ready", "saved", "saved")
	}
}

func TestSignalsReachAProgramInAnotherProcessGroup(t *testing.T) {
	t.Parallel()
	const program = `trap 'echo saved; exit' TERM; echo ready; while :; do sleep 0.05; done`
	job := harness.ShellRanks(t, 1, `timeout 1000 sh -c "$1"; true`, program).Flags("--grace", harness.Forever).Start()
	job.AwaitStdout("ready", 1)
	job.Signal(syscall.SIGTERM)
	result := job.Wait().WantStatus(143)
	if !strings.Contains(result.Stdout, "saved") {
		t.Errorf("the program got no signal\n%s", result)
	}
}

func TestLaunchKillsRanksThatIgnoreTheSignal(t *testing.T) {
	t.Parallel()
	job := harness.ShellRanks(t, 2, `trap '' TERM; echo ready; exec sleep 1000`).Start()
	job.AwaitStdout("ready", 2)
	job.Signal(syscall.SIGTERM)
	job.Wait().WantStatus(143).WantStderr("killing 2 of 2 ranks")
}

func TestLaunchLeavesNoDescendant(t *testing.T) {
	t.Parallel()
	// One child holds the output open; the other is a daemon with a child of its own.
	const script = `sleep 1000 & echo $!
		setsid -f sh -c 'sleep 1000 >&- 2>&- & echo $$ $!; exec >&- 2>&-; wait' | cat
		exit $1`
	for _, status := range []int{0, 3} {
		result := harness.ShellRanks(t, 1, script, strconv.Itoa(status)).Run().WantStatus(status)
		pids := strings.Fields(result.Stdout)
		if len(pids) != 3 || slices.ContainsFunc(pids, func(pid string) bool { return !processEnded(pid) }) {
			t.Errorf("want three processes, all ended\n%s", result)
		}
	}
}

func TestGraceIsCutShortByItsFlagOrASecondInterrupt(t *testing.T) {
	t.Parallel()
	const script = `trap 'echo heard' INT; echo ready; while :; do sleep 0.05; done`
	for grace, interrupts := range map[string]int{"0": 1, "0.2": 1, harness.Forever: 2} {
		job := harness.ShellRanks(t, 1, script).Flags("--grace", grace).Start()
		job.AwaitStdout("ready", 1)
		job.Signal(syscall.SIGINT)
		if interrupts == 2 {
			job.AwaitStdout("heard", 1)
			job.Signal(syscall.SIGINT)
		}
		job.Wait().WantStatus(130).WantStderr("killing 1 of 1 ranks")
	}
}

func TestNothingOutlivesAKilledGorun(t *testing.T) {
	t.Parallel()
	// The rank starts a child, a child with no environment, and a daemon.
	const script = `sleep 1000 & a=$!; env -i sleep 1000 & b=$!
		c=$(setsid -f sh -c 'echo $$; exec sleep 1000 >&-')
		echo $$ $a $b $c; wait`
	cmd := harness.ShellRanks(t, 2, script)
	job := cmd.Start()
	job.AwaitStdout("\n", 2)
	if err := syscall.Kill(-job.PID(), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	for pid := range strings.FieldsSeq(job.Wait().Stdout) {
		harness.Await(t, "the end of process "+pid, func() bool { return processEnded(pid) })
	}
	harness.Await(t, "the job's files to go", func() bool { return len(cmd.Leftovers()) == 0 })
}

func TestSuspendingGorunSuspendsTheRanks(t *testing.T) {
	t.Parallel()
	job := harness.ShellRanks(t, 2, `echo $$; exec sleep 1000`).Start()
	job.AwaitStdout("\n", 2)
	for _, step := range []struct {
		signal  syscall.Signal
		stopped bool
	}{{syscall.SIGTSTP, true}, {syscall.SIGCONT, false}, {syscall.SIGTSTP, true}, {syscall.SIGCONT, false}} {
		job.Signal(step.signal)
		for _, pid := range append(strings.Fields(job.Stdout()), strconv.Itoa(job.PID())) {
			harness.Await(t, fmt.Sprint("process ", pid, " to obey ", step.signal), func() bool {
				return inState(pid, 'T') == step.stopped
			})
		}
	}
	job.Signal(syscall.SIGTERM)
	job.Wait().WantStatus(143)
}

func TestAHangUpEndsAJobUnlessUnderNohup(t *testing.T) {
	t.Parallel()
	const script = `trap 'exit 0' USR2; echo ready; while :; do sleep 0.05; done`
	for prefix, status := range map[string]int{"env": 129, "nohup": 0} {
		job := harness.ShellRanks(t, 1, script).Under("env", "--default-signal=HUP", prefix).Start()
		job.AwaitStdout("ready", 1)
		job.Signal(syscall.SIGHUP)
		if status == 0 {
			job.Signal(syscall.SIGUSR2)
		}
		job.Wait().WantStatus(status)
	}
}

func TestTimeoutNamesTheRanksStillRunning(t *testing.T) {
	t.Parallel()
	harness.RaiseLimit(t, "rank 1 to exit", func(seconds string) bool {
		result := harness.ShellRanks(t, 5, `[ $GORUN_RANK = 1 ] || exec sleep 1000`).Flags("--timeout", seconds).Run()
		result.WantStatus(124)
		if strings.Contains(result.Stderr, "5 ranks still running") {
			return false
		}
		result.WantStderr("4 ranks still running: 0,2-4")
		return true
	})
}

func TestAProgramKeepsItsGraceWhenItsWrapperDies(t *testing.T) {
	t.Parallel()
	const saver = `trap 'sleep 1; touch "$0"; exit' TERM; : >"$0.ready"; while :; do sleep 0.05; done`
	saved := filepath.Join(t.TempDir(), "saved")
	harness.RaiseLimit(t, "the program to set its trap", func(seconds string) bool {
		// A program that starts just after the signal never gets it, and must not be waited for without end.
		harness.ShellRanks(t, 1, `sh -c "$1" "$2" >/dev/null 2>&1; true`, saver, saved).
			Flags("--timeout", seconds, "--grace", "60").Run().WantStatus(124)
		_, err := os.Stat(saved + ".ready")
		return err == nil
	})
	if _, err := os.Stat(saved); err != nil {
		t.Error(err)
	}
}

func TestOneSignalEndsAJobWhoseStderrHasStalled(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	defer writer.Close()
	cmd := harness.ShellRanks(t, 2, `trap '' TERM; exec yes ready`).Flags("--grace", "0.3")
	cmd.Exec.Stdout, cmd.Exec.Stderr = writer, writer
	job := cmd.Start()
	harness.AwaitText(t, reader, "ready")
	job.Signal(syscall.SIGTERM)
	job.Wait().WantStatus(143)
}

// stalledPipe returns the writing end of a pipe that nothing reads.
func stalledPipe(t *testing.T) *os.File {
	t.Helper()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { reader.Close(); writer.Close() })
	return writer
}

func TestATimeoutEndsAJobWhoseOutputIsNotRead(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"yes", "seq 20000", "yes >&2"} {
		cmd := harness.ShellRanks(t, 1, script).Flags("--timeout", "1", "--grace", "0.1")
		cmd.Exec.Stdout = stalledPipe(t)
		if strings.HasSuffix(script, ">&2") {
			cmd.Exec.Stderr = cmd.Exec.Stdout
		}
		cmd.Run().WantStatus(124)
	}
}

func TestSuspendingWorksWhenOnlyUnreadOutputIsLeft(t *testing.T) {
	t.Parallel()
	hosts := harness.NewTwoHosts(t)
	args := []string{"-np", "1", "sh", "-c", `echo $$ $PPID >"$0"; exec seq 20000`}
	for _, remote := range []bool{false, true} {
		ids := filepath.Join(t.TempDir(), "ids")
		cmd := harness.Gorun(t, append(args, ids)...)
		if remote {
			cmd = hosts.GorunOn(harness.HostA, append(args, ids)...)
		}
		cmd.Exec.Stdout = stalledPipe(t)
		job := cmd.Start()
		harness.Await(t, "the job's files to go", func() bool {
			text, _ := os.ReadFile(ids)
			rank, _, _ := strings.Cut(string(text), " ")
			left, _ := filepath.Glob(filepath.Join(hosts.Dir, "*", "*"))
			return rank != "" && processEnded(rank) && len(cmd.Leftovers())+len(left) == 0
		})
		job.Signal(syscall.SIGTSTP)
		harness.Await(t, "gorun to stop", func() bool { return inState(strconv.Itoa(job.PID()), 'T') })
		job.Signal(syscall.SIGCONT)
		job.Signal(syscall.SIGTERM)
		job.Wait().WantStatus(143).WantStderr("dropped the end of the job's output")
	}
}

func TestAnInterruptEndsTheShellLoopAroundGorun(t *testing.T) {
	t.Parallel()
	const loop = `for i in 1 2; do "$@"; echo went on; done`
	job := harness.ShellRanks(t, 1, "echo ready; exec sleep 1000").Under("bash", "-c", loop, "bash").
		Under("env", "--default-signal=INT").Start()
	job.AwaitStdout("ready", 1)
	if err := syscall.Kill(-job.PID(), syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	job.Wait().WantStatus(130).WantLines("ready")

	// A rank that dies of the signal by itself is a failure like any other.
	own := harness.ShellRanks(t, 1, "exec env --default-signal=INT sh -c 'kill -INT $$'")
	own.Run().WantStatus(130)
	if !own.Exec.ProcessState.Exited() {
		t.Errorf("gorun ended with %s", own.Exec.ProcessState)
	}
}

func TestIgnoredAndBlockedSignalsReachTheProgram(t *testing.T) {
	t.Parallel()
	wrapper := []string{"env", "--default-signal", "--ignore-signal=USR1,PIPE,CHLD", "--block-signal=TERM,URG,RTMAX"}
	show := []string{"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"}
	want := harness.Command(t, show[0], show[1:]...).Under(wrapper[0], wrapper[1:]...).Run().WantStatus(0).Stdout
	wrap := []string{"--no-preload", "--wrap", strings.Join(wrapper, " ")}
	for name, cmd := range map[string]*harness.Cmd{
		"the guard":        harness.Gorun(t, show...).Flags(wrap...).Flags("-np", "1"),
		"exec":             harness.Gorun(t, show...).Flags("exec").Under(wrapper[0], wrapper[1:]...),
		"exec and a guard": harness.Gorun(t, show...).Flags(wrap...).Flags("exec"),
	} {
		if got := cmd.Run().WantStatus(0); got.Stdout != want {
			t.Errorf("%s: want\n%s%s", name, want, got)
		}
	}
}

// fullPipe is a stalledPipe that is full already, so that the first write to it blocks.
func fullPipe(t *testing.T) *os.File {
	t.Helper()
	pipe := stalledPipe(t)
	size, err := unix.FcntlInt(pipe.Fd(), unix.F_GETPIPE_SZ, 0)
	if err == nil {
		_, err = pipe.Write(make([]byte, size))
	}
	if err != nil {
		t.Fatal(err)
	}
	return pipe
}

// writesToAStream reports whether a thread waits in a write to standard output or error.
func writesToAStream(pid int) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/syscall", pid))
	return slices.ContainsFunc(threads, func(path string) bool {
		call, _ := os.ReadFile(path)
		return strings.HasPrefix(string(call), fmt.Sprintf("%d 0x1 ", unix.SYS_WRITE)) ||
			strings.HasPrefix(string(call), fmt.Sprintf("%d 0x2 ", unix.SYS_WRITE))
	})
}

func TestAJobEndsAlthoughGorunsOwnOutputIsNotRead(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{
		"a warning":             {"-np", "1", "-x", "OMP_PLACES={0}", "true"},
		"the map":               {"-np", "1", "--display-map", "true"},
		"bindings":              {"-np", "1", "--report-bindings", "sleep", "1000"},
		"bindings, after ranks": {"-np", "1", "--report-bindings", "true"},
		"the summary":           {"-np", "1", "--summary", "true"},
		"the report":            {"-np", "1", "--verify-report", "/dev/stdout", "sleep", "1000"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			start := func(flags ...string) *harness.Process {
				cmd := harness.Gorun(t, args...).Flags(flags...)
				pipe := fullPipe(t)
				cmd.Exec.Stdout, cmd.Exec.Stderr = pipe, pipe
				return cmd.Start()
			}
			timed := start("--timeout", "1")
			if name != "the report" { // the report is written only when the job has ended
				signalled := start()
				harness.Await(t, "gorun to write", func() bool { return writesToAStream(signalled.PID()) })
				signalled.Signal(syscall.SIGTERM)
				signalled.Wait().WantStatus(143)
			}
			timed.Wait().WantStatus(124)
		})
	}
}
