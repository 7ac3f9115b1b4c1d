//go:build system

package cluster

import (
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"gorun/tests/internal/harness"
)

const (
	cutLink = `nft 'add table inet cut
		add chain inet cut in { type filter hook input priority 0; policy drop; }
		add chain inet cut out { type filter hook output priority 0; policy drop; }'`
	restoreLink = `nft delete table inet cut`
)

// sleepers starts a job whose ranks each have a child, and print the id of their agent.
func (via transport) sleepers(t *testing.T, flags ...string) *harness.Process {
	t.Helper()
	job := via.gorun(t, append(flags, "sh", "-c", `echo $PPID >/run/agent.pid; sleep 999 & echo ready; wait`)...).
		Start()
	job.AwaitStdout("ready", 6)
	return job
}

func TestFaultsEndTheJobEverywhere(t *testing.T) {
	forEachTransport(t, func(t *testing.T, via transport) {
		t.Run("an agent is killed", func(t *testing.T) {
			job := via.sleepers(t)
			via.Shell(t, "n2", "kill -KILL $(cat /run/agent.pid)")
			job.Wait().WantStatus(125).WantStderr("lost n2: its agent")
			via.AwaitNothingLeft(t)
		})
		t.Run("the coordinator is killed", func(t *testing.T) {
			job := via.sleepers(t)
			via.signal(t, "KILL")
			job.Wait()
			via.AwaitNothingLeft(t)
		})
		if via.slurm {
			t.Run("scancel", func(t *testing.T) {
				job := via.sleepers(t)
				via.Shell(t, "head", "scancel --me")
				result := job.Wait().WantStderr("gorun: ", "SIG")
				if result.Status == 0 {
					t.Errorf("the job succeeded\n%s", result)
				}
				via.AwaitNothingLeft(t)
			})
		}
		t.Run("a link is cut", func(t *testing.T) {
			job := via.sleepers(t, "--host-timeout", "10")
			via.Shell(t, "n3", cutLink)
			job.Wait().WantStatus(125).WantStderr("lost n3: it has been silent for 10 s")
			via.AwaitNothingLeft(t)
		})
	})
}

func TestAHostThatCannotBeReachedIsNamed(t *testing.T) {
	via := transport{Cluster: harness.NewCluster(t, "SLURM=no")}
	via.On("head", harness.Gorun(t, "-H", "n1,nowhere", "echo", "ran")).Run().WantStatus(125).
		WantStderr("cannot use nowhere", "resolve")

	via.Shell(t, "n2", cutLink)
	result := via.gorun(t, "--host-timeout", "10", "echo", "ran").Run().WantStatus(125).
		WantStderr("n2: it did not answer within 10 s")
	if result.Stdout != "" {
		t.Errorf("a rank ran\n%s", result)
	}

	screen, terminal := harness.Terminal(t)
	cmd := via.gorun(t, "true")
	cmd.Exec.Stderr = terminal
	job := cmd.Start()
	terminal.Close()
	harness.AwaitText(t, screen, "2 of 3 hosts are ready; waiting for n2")
	via.signal(t, "TERM")
	job.Wait().WantStatus(143)
	via.Shell(t, "n2", restoreLink)
	via.AwaitNothingLeft(t)
}

func TestOneNodeWithoutGorunIsNamed(t *testing.T) {
	forEachTransport(t, func(t *testing.T, via transport) {
		for _, host := range []string{"n1", "n3"} {
			via.Shell(t, host, "ln -s "+harness.Binary(t)+" /run/gorun")
		}
		via.gorun(t, "--agent-path", "/run/gorun", "true").Run().WantStatus(125).
			WantStderr("n2: it cannot run /run/gorun")
		via.AwaitNothingLeft(t)
	})
}

func TestAStalledReaderOrASuspendedJobLosesNoHost(t *testing.T) {
	forEachTransport(t, func(t *testing.T, via transport) {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		defer reader.Close()
		cmd := via.gorun(t, "--host-timeout", "5", "sh", "-c", "echo ready >&2; head -c 20000000 /dev/zero")
		cmd.Exec.Stdout = writer
		job := cmd.Start()
		writer.Close()
		harness.Await(t, "the ranks to start", func() bool { return strings.Count(job.Stderr(), "ready") == 6 })
		const pastTheTimeout = 7 * time.Second
		time.Sleep(pastTheTimeout)
		if !via.slurm { // salloc does not let its command stop
			via.signal(t, "TSTP")
			time.Sleep(pastTheTimeout)
			via.signal(t, "CONT")
			// nsenter stops along with its child.
			job.Signal(syscall.SIGCONT)
		}
		if n, _ := io.Copy(io.Discard, reader); n != 6*20000000 {
			t.Errorf("%d bytes arrived", n)
		}
		job.Wait().WantStatus(0).WantMessages(0)
	})
}

func TestSurvivorsOfALostNodeKeepAllTheirOutput(t *testing.T) {
	via := transport{harness.NewCluster(t, "CPUS=2"), true}
	// sort writes only once its rank has exited, so the output is on its way when the agents are done.
	const script = `echo ready >&2; until [ -e "$0/go" ]; do sleep 0.05; done
		case $GORUN_RANK in
		2) kill -KILL $PPID;; 3) sleep 999;;
		*) until [ -e "$0/lost" ]; do sleep 0.05; done; exec > >(sort -n); seq 50000;;
		esac`
	for range 6 { // whether srun drops the end is a race
		dir := t.TempDir()
		job := via.gorun(t, "--no-kill", "bash", "-c", script, dir).Start()
		harness.Await(t, "the ranks", func() bool { return strings.Count(job.Stderr(), "ready") == 6 })
		harness.WriteFile(t, dir, "go", "")
		harness.Await(t, "the loss", func() bool { return strings.Contains(job.Stderr(), "lost n2") })
		harness.WriteFile(t, dir, "lost", "")
		result := job.Wait()
		if lines := strings.Count(result.Stdout, "\n"); lines != 4*50000 || result.Status != 0 ||
			strings.Count(result.Stderr, "lost") != 1 {
			t.Fatalf("%d lines arrived, with status %d\n%s", lines, result.Status, result.Stderr)
		}
	}

	t.Run("Slurm takes the node away", func(t *testing.T) {
		const rank = `: >up.$GORUN_RANK; until [ -e down ]; do sleep 0.1; done; sleep 1; echo done`
		job := submit(t, via.Cluster, "--no-kill -N3 -n3", `$gorun --no-kill sh -c '`+rank+`' &
			until [ -e up.0 -a -e up.1 -a -e up.2 ]; do sleep 0.1; done
			scontrol update nodename=n2 state=down reason=test; sleep 1; : >down; wait $!; echo status $?`)
		if got := job.output(t); strings.Count(got, "done") != 2 || !strings.Contains(got, "status 0") {
			t.Errorf("want two survivors:\n%s", got)
		}
	})
}
