package run

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gorun/tests/internal/harness"
)

func TestRemoteRanksAreBoundToWhatTheirAgentsReport(t *testing.T) {
	t.Parallel()
	h := harness.NewTwoHosts(t)
	h.GorunOn(harness.HostB+","+harness.HostA, h.CPUs.Probe).Run().
		WantStatus(0).WantMessages(0).WantMasks(harness.Masks{{h.CPUs.Second}, {h.CPUs.First}})
}

func TestRemoteRanksGetTheirIdentityArgumentsAndEnvironment(t *testing.T) {
	t.Parallel()
	h, dir := harness.NewTwoHosts(t), t.TempDir()
	const script = `echo "$GORUN_RANK/$GORUN_SIZE $GORUN_LOCAL_RANK ${XDG_RUNTIME_DIR##*/} $(pwd) $OWN $1"`
	result := h.Shell(script, "$(a) 'b'").Env("OWN=a;b").Dir(dir).Run().WantStatus(0)
	var want []string
	for rank, host := range []string{harness.HostA, harness.HostA, harness.HostB, harness.HostB} {
		want = append(want, fmt.Sprintf("%d/4 %d %s %s a;b $(a) 'b'", rank, rank%2, host, dir))
	}
	result.WantLines(want...)
}

func TestRemoteAndLocalRanksFormOneJob(t *testing.T) {
	t.Parallel()
	cmd := harness.NewTwoHosts(t).GorunOn("localhost,"+harness.HostB, harness.Fence(t), "halves")
	cmd.Env("TMPDIR=" + cmd.TempDir)
	cmd.Run().WantStatus(0).WantLines("0:100", "1:101")
	if left := cmd.Leftovers(); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

func TestRemoteAgentPathIsNotParsedByAShell(t *testing.T) {
	t.Parallel()
	path := harness.Symlink(t, harness.Binary(t), "a $(b) 'c' !")
	result := harness.NewTwoHosts(t).GorunOn(harness.HostA, "--agent-path", path, "echo", "ran").Run()
	result.WantStatus(0).WantLines("ran")
}

func TestRemoteOutputIsWholeAndInOrder(t *testing.T) {
	t.Parallel()
	const lines = 50000
	script := `seq -f "$GORUN_RANK %g" $1; echo end of $GORUN_RANK >&2`
	result := harness.NewTwoHosts(t).Shell(script, strconv.Itoa(lines)).Run().WantStatus(0).
		WantStderr("end of 0\n", "end of 1\n", "end of 2\n", "end of 3\n")
	var counts [4]int
	for line := range strings.Lines(result.Stdout) {
		rank := int(line[0]-'0') % len(counts)
		counts[rank]++
		if line != fmt.Sprintln(rank, counts[rank]) {
			t.Fatalf("got %q after %v lines", line, counts)
		}
	}
	if slices.Min(counts[:]) != lines {
		t.Errorf("got %v lines, want %d from each rank", counts, lines)
	}
}

func TestRemoteStdinGoesToTheChosenRank(t *testing.T) {
	t.Parallel()
	data := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	const script = `[ $GORUN_RANK = 2 ] && exec cat; ! read line`
	got := harness.NewTwoHosts(t).Shell(script).Flags("--stdin", "2").Stdin(string(data)).Run()
	if got.Status != 0 || got.Stdout != string(data) {
		t.Errorf("status %d, and %d bytes for the %d sent\n%s", got.Status, len(got.Stdout), len(data), got.Stderr)
	}
}

func TestRemoteFailureGivesItsStatusAndEndsTheOtherRanks(t *testing.T) {
	t.Parallel()
	h := harness.NewTwoHosts(t)
	for end, status := range map[string]int{"exit 7": 7, "kill -KILL $$": 137} {
		result := h.Shell(`[ $GORUN_RANK = 3 ] || exec sleep 1000; ` + end).Run()
		wantOneRankNamed(t, result.WantStatus(status), "rank 3 on "+harness.HostB)
	}
	h.GorunOn(harness.HostA+","+harness.HostB, "./absent").Run().WantStatus(127).WantMessages(1).
		WantStderr(`cannot run "./absent": not found`)
}

func TestRemoteRanksGetSignals(t *testing.T) {
	t.Parallel()
	const script = `trap 'echo noted' USR1; trap 'echo saved; exit' TERM; echo ready; while :; do sleep 0.05; done`
	job := harness.NewTwoHosts(t).Shell(script).Flags("--grace", harness.Forever).Start()
	job.AwaitStdout("ready", 4)
	job.Signal(syscall.SIGUSR1)
	job.AwaitStdout("noted", 4)
	job.Signal(syscall.SIGTERM)
	job.AwaitStdout("saved", 4)
	job.Wait().WantStatus(143)
}

func TestRemoteHostThatCannotBeUsedStartsNoRank(t *testing.T) {
	t.Parallel()
	h := harness.NewTwoHosts(t)
	for cause, cmd := range map[string]*harness.Cmd{
		harness.AbsentHost + `(?s:.*)Connection refused`: h.GorunOn(harness.HostA+","+harness.AbsentHost, "echo",
			"ran"),
		harness.HostA + `.*cannot run /absent`: h.GorunOn(harness.HostA, "--agent-path", "/absent", "echo",
			"ran"),
	} {
		result := cmd.Run().WantStatus(125)
		if result.Stdout != "" || !regexp.MustCompile(cause).MatchString(result.Stderr) {
			t.Errorf("want no rank, and a message like %q\n%s", cause, result)
		}
	}
}

func TestRemoteLostAgentEndsTheJob(t *testing.T) {
	t.Parallel()
	job, agent := harness.NewTwoHosts(t).StartSleepers()
	if err := syscall.Kill(agent, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	job.Wait().WantStatus(125).WantStderr("lost " + harness.HostB + ": its agent")
}

func TestRemoteJobLeavesNothingWhenGorunIsStopped(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		h := harness.NewTwoHosts(t)
		job, _ := h.StartSleepers()
		job.Signal(signal)
		job.Wait().WantStatus(128 + int(signal))
		h.AwaitNothingLeft()
	}
}

func TestRemoteOutputSurvivesALoginScriptThatGoesOnPrinting(t *testing.T) {
	t.Parallel()
	const login = `#!/bin/sh
		(while kill -0 $$ 2>&-; do printf 'late @gorun - .1 '; sleep 0.001; done) &
		exec "$STAND_IN" "$@"`
	ssh := filepath.Join(t.TempDir(), "ssh")
	if err := os.WriteFile(ssh, []byte(login), 0o700); err != nil {
		t.Fatal(err)
	}
	h := harness.NewTwoHosts(t)
	result := harness.Gorun(t, "--ssh", ssh, "-H", harness.HostA, "sh", "-c", "sleep 0.1; seq 500000").
		Env("TEST_HOSTS="+h.Dir, "STAND_IN="+harness.Path("tests/testdata/ssh")).Run()
	if want := harness.Command(t, "seq", "500000").Run().Stdout; result.Status != 0 || result.Stdout != want {
		t.Errorf("status %d, and %d of %d bytes\n%s", result.Status, len(result.Stdout), len(want), result.Stderr)
	}
}

func TestRemoteFrameThatIsLostEndsTheJob(t *testing.T) {
	t.Parallel()
	for _, pipeline := range []string{`"$STAND_IN" "$@" | sed -u '/^@gorun - .3 /d'`,
		`sed -u '/^@gorun . .2 /d' | "$STAND_IN" "$@"`} {
		ssh := filepath.Join(t.TempDir(), "ssh")
		if err := os.WriteFile(ssh, []byte("#!/bin/sh\n"+pipeline), 0o700); err != nil {
			t.Fatal(err)
		}
		harness.Gorun(t, "--ssh", ssh, "-H", harness.HostA, "--host-timeout", "15", "echo", "ran").
			Env("TEST_HOSTS="+harness.NewTwoHosts(t).Dir, "STAND_IN="+harness.Path("tests/testdata/ssh")).Run().
			WantStatus(125).WantStderr(harness.HostA, "damaged or lost")
	}
}
