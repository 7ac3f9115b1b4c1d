package mpi

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// waitingJob starts an MPI job whose ranks print their PMIx variables, and wait for a file before they call MPI_Init.
func waitingJob(t *testing.T, world string, env ...string) (cmd *harness.Cmd, job *harness.Process, release func()) {
	t.Helper()
	gate := filepath.Join(t.TempDir(), "gate")
	cmd = harness.ShellRanks(t, 2, `[ $GORUN_RANK = 0 ] && env | grep -E '^(PMIX_|OMPI_MCA_schizo)' && echo ready
		until [ -e "$1" ]; do sleep 0.02; done; exec "$2"`, gate, world)
	job = cmd.Env(env...).Start()
	job.AwaitStdout("ready", 1)
	return cmd, job, func() { harness.Command(t, "touch", gate).Run().WantStatus(0) }
}

func TestAJobIsPrivateAndOnLoopback(t *testing.T) {
	testenv.Need(t, "ss")
	cmd, job, release := waitingJob(t, harness.OpenMPI4.Compile(t, "world"))
	for _, path := range cmd.Leftovers() {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v", path, err)
		}
	}
	var addresses []string
	for line := range strings.Lines(harness.Command(t, "ss", "-Hltunp").Run().WantStatus(0).Stdout) {
		if strings.Contains(line, fmt.Sprintf("pid=%d,", job.PID())) {
			addresses = append(addresses, strings.Fields(line)[4])
		}
	}
	if len(addresses) != 1 || !strings.HasPrefix(addresses[0], "127.0.0.1:") {
		t.Errorf("gorun listens on %q", addresses)
	}
	release()
	wantOneWorld(t, job.Wait(), 2)
}

func TestAnotherUserCannotJoinOrStallAJob(t *testing.T) {
	result := wantOtherUserKeptOut(t, harness.OpenMPI4.Compile(t, "world"))
	if strings.Contains(result.Stderr, "PMIX") {
		t.Errorf("libpmix saw the other user\n%s", result)
	}
}

// otherUser returns a function that prepares a command of another user's.
func otherUser(t *testing.T) func(program string, args ...string) *harness.Cmd {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("only root can act as another user")
	}
	return func(program string, args ...string) *harness.Cmd {
		cmd := harness.Command(t, program, args...).Dir("/")
		cmd.Exec.SysProcAttr = &syscall.SysProcAttr{Setpgid: true,
			Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		return cmd
	}
}

// wantOtherUserKeptOut even gives the other user the job's secret name.
func wantOtherUserKeptOut(t *testing.T, world string, env ...string) harness.Result {
	t.Helper()
	asOtherUser := otherUser(t)
	_, job, release := waitingJob(t, world, env...)
	variables := strings.Fields(strings.TrimSuffix(job.Stdout(), "ready\n"))
	port := regexp.MustCompile(`127\.0\.0\.1:(\d+)`).FindStringSubmatch(job.Stdout())[1]
	silent := asOtherUser("bash", "-c", `exec cat </dev/tcp/127.0.0.1/$0`, port).Run()
	if silent.Stdout != "" {
		t.Errorf("the other user received data\n%s", silent)
	}
	asOtherUser(harness.OpenMPI4.Compile(t, "misbehave"), "abort").Env(variables...).Run()
	release()
	result := job.Wait()
	wantOneWorld(t, result.WantMessages(0), 2)
	return result
}

func TestOwnUserJoinsUnderOtherIDs(t *testing.T) {
	harness.ForEachMPIThat(t, usesPMIx, func(t *testing.T, library harness.MPILibrary) {
		wantJoinedUnderOtherIDs(t, library.Compile(t, "ring"))
	})
}

const otherIDs = "--unshare-user --uid 77 --gid 88"

// wantJoinedUnderOtherIDs runs each rank in a user namespace of its own, with TCP in place of shared memory.
func wantJoinedUnderOtherIDs(t *testing.T, ring string, env ...string) {
	t.Helper()
	harness.Gorun(t, inBubblewrap(t, otherIDs, ring)...).Flags("-np", "2").Env(env...).
		Env("OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,tcp", "OMPI_MCA_btl_tcp_if_include=lo").Run().
		WantStatus(0).WantLines("rank=0 sum=1 node=2 wrong=0", "rank=1 sum=1 node=2 wrong=0")
}

// TestSoak launches an MPI program as often as GORUN_TEST_SOAK says.
func TestSoak(t *testing.T) {
	launches, _ := strconv.Atoi(os.Getenv("GORUN_TEST_SOAK"))
	if launches == 0 {
		t.Skip("set GORUN_TEST_SOAK to a number of launches")
	}
	programs := []string{harness.OpenMPI4.Compile(t, "misbehave"), harness.MPICH4.Compile(t, "misbehave")}
	for i := range launches {
		cmd := harness.Gorun(t, "-np", "2", programs[i%2], "finish")
		wantSegmentsGone(t, cmd.Run().WantStatus(0).WantMessages(0))
		if left := cmd.Leftovers(); len(left) > 0 {
			t.Fatalf("launch %d left %q", i, left)
		}
	}
}
