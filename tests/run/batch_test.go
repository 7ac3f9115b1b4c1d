package run

import (
	"fmt"
	"path/filepath"
	"syscall"
	"testing"

	"gorun/tests/internal/harness"
)

// This file tests what a scheduler does to a job on one node: its signals and its limits.

const rtMin = syscall.Signal(34)

func TestSignalsAreForwarded(t *testing.T) {
	t.Parallel()
	for flags, signals := range map[string][]syscall.Signal{
		"--np=1": {
			syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGABRT, syscall.SIGALRM, syscall.SIGXCPU, syscall.SIGXFSZ,
			syscall.SIGVTALRM, syscall.SIGPROF, syscall.SIGPWR, syscall.SIGURG, syscall.SIGTRAP, syscall.SIGSYS,
		},
		"--forward-signals=SIGWINCH,rtmin,RTMIN+2,40": {syscall.SIGWINCH, rtMin, rtMin + 2, 40, syscall.SIGUSR1},
		"--forward-signals=all,":                      {syscall.SIGALRM},
		"--forward-signals=none":                      nil,
	} {
		ranks := harness.NewCheckpoint(t, 1, 0)
		job := harness.Gorun(t, "-np", "1", flags).Then(ranks.Args...).Start()
		ranks.Await("ready")
		for _, sig := range signals {
			job.Signal(sig)
			ranks.AwaitSignal(sig)
		}
		if signals == nil {
			job.Signal(syscall.SIGABRT)
			job.Signal(syscall.SIGUSR1)
		}
		job.Signal(syscall.SIGTERM)
		job.Wait().WantStatus(143).WantMessages(1)
		ranks.WantOnceEach(append(signals, syscall.SIGTERM)...)
	}
	for _, name := range []string{"KILL", "SIGCHLD", "USR3", "65"} {
		harness.Gorun(t, "--forward-signals", "USR1,"+name, "true").Run().WantStatus(125).WantStderr("is no signal")
	}
}

func TestRanksInABatchJobHaveTheSchedulersTime(t *testing.T) {
	t.Parallel()
	// Without a session of its own, gorun might have the terminal of whoever runs the tests.
	start := func(seconds int, under []string, env ...string) *harness.Process {
		ranks := harness.NewCheckpoint(t, 1, seconds)
		cmd := harness.Gorun(t, "-np", "1").Then(ranks.Args...).Env("PBS_JOBID=7").Env(env...)
		const script = `setsid "$@" & trap "kill $!" TERM; wait; wait $!`
		job := cmd.Under("sh", append([]string{"-c", script, "sh"}, under...)...).Start()
		ranks.Await("ready")
		job.Signal(syscall.SIGTERM)
		return job
	}
	patient, timed := start(7, nil), start(1000, []string{"timeout", "1000"})
	timedScript := start(1000, []string{"timeout", "1000", "sh", "-c", `trap : TERM; "$@"; exit`, "sh"})
	start(1000, nil, "OMPI_MCA_odls_base_sigkill_timeout=1").Wait().WantStderr("killing 1 of 1 ranks", "--grace")
	timed.Wait().WantStderr("killing 1 of 1 ranks")
	timedScript.Wait().WantStderr("killing 1 of 1 ranks")
	patient.Wait().WantStatus(143).WantStderr("waiting for 1 rank", "--grace").WantLines("saved")
}

func TestAFIFOWithoutItsOtherEndDoesNotHoldGorun(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"-o", "-e", "-i"} {
		dir := t.TempDir()
		if err := syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600); err != nil {
			t.Fatal(err)
		}
		args := []string{"-np", "1", "--lease", "off", "--display-map", flag, "fifo", "true"}
		timed := harness.Gorun(t, args...).Flags("--timeout", "0.1").Dir(dir).Start()
		signalled := harness.Gorun(t, args...).Dir(dir).Start()
		signalled.AwaitStdout("RANK", 1) // gorun opens the FIFO after it has printed the map
		signalled.Signal(syscall.SIGTERM)
		signalled.Wait().WantStatus(143)
		timed.Wait().WantStatus(124)
	}
}

func TestGorunFitsIntoALimitOnItsAddressSpace(t *testing.T) {
	t.Parallel()
	if harness.RaceEnabled() {
		t.Skip("the race detector reserves terabytes")
	}
	under := func(mib int) harness.Result { // Grid Engine sets the three limits alike
		limit := fmt.Sprintf(`for limit in -v -d -s; do ulimit -S $limit %d; done; exec "$@"`, mib<<10)
		return harness.Gorun(t, "-np", "2", "--oversubscribe", "true").Under("sh", "-c", limit, "sh").Run()
	}
	under(200).WantStatus(125).WantStderr("address space", "allows 200")
	for mib := 700; mib <= 1500; mib += 50 {
		under(mib).WantStatus(0)
	}
}
