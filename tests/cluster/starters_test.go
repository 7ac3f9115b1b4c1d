//go:build system

package cluster

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gorun/tests/internal/harness"
)

// whoStarted prints a rank's host, and the stand-in that started its agent.
const whoStarted = `echo $(hostname) $(grep -z ^STARTED_BY= /proc/$PPID/environ | tr -d '\0' | cut -d= -f2)`

// withStandIns returns a PATH that has testdata/starter under some names.
func withStandIns(t *testing.T, names ...string) string {
	t.Helper()
	path := os.Getenv("PATH")
	for _, name := range names {
		path = filepath.Dir(harness.Symlink(t, harness.Path("tests/testdata/starter"), name)) + ":" + path
	}
	return "PATH=" + path
}

func TestSchedulersStartTheAgents(t *testing.T) {
	c := harness.NewCluster(t, "SLURM=no")
	ring := harness.Compile(t, "mpicc.openmpi", "tests/testdata/mpi/ring.c")
	pbs := []string{
		"PBS_JOBID=7.head", "PBS_JOBCOOKIE=5EC2E7",
		"PBS_NODEFILE=" + harness.WriteFile(t, t.TempDir(), "7.head", "head\nhead\nn2\nn2\nn3\n"),
		"PBS_ENVIRONMENT=PBS_BATCH",
	}
	lsf := []string{"LSB_JOBID=7", "LSB_MCPU_HOSTS=head 2 n2 2 n3 1"}
	for starter, job := range map[string][]string{
		"pbs_tmrsh": pbs, "pbsdsh": pbs, "blaunch": lsf, "flux": {"FLUX_URI=local:///run/flux"},
	} {
		t.Run(starter, func(t *testing.T) {
			gorun := func(args ...string) *harness.Cmd {
				cmd := harness.Gorun(t, args...).Flags("--map-by", "ppr:1:node")
				return c.On("head", cmd).Env(job...).Env(withStandIns(t, starter))
			}
			gorun("--agent-path", harness.OddAgent(t), "sh", "-c", whoStarted).Run().WantStatus(0).WantMessages(0).
				WantLines("head", "n2 "+starter, "n3 "+starter)
			gorun("--ssh", "ssh", "sh", "-c", whoStarted).Run().WantStatus(0).WantLines("head", "n2", "n3")
			gorun(ring).Env("OMPI_MCA_mpi_yield_when_idle=1").Run().WantStatus(0).
				WantLines("rank=0 sum=3 node=1 wrong=0", "rank=1 sum=3 node=1 wrong=0", "rank=2 sum=3 node=1 wrong=0")
			gorun("--agent-path", "/absent", "true").Run().WantStatus(125).WantStderr("/absent")

			data := make([]byte, 4<<20)
			_, _ = rand.NewChaCha8([32]byte{}).Read(data)
			if gorun("-H", "n3", "cat").Stdin(string(data)).Run().WantStatus(0).Stdout != string(data) {
				t.Error("the input did not come back as it was")
			}

			ranks := harness.NewCheckpoint(t, 3, 0)
			const notePID = `[ $GORUN_RANK != 0 ] || echo $PPID >/run/gorun.pid; exec "$@"`
			signalled := gorun("sh", "-c", notePID, "sh").Then(ranks.Args...).Start()
			ranks.Await("ready")
			transport{Cluster: c}.signal(t, "USR1")
			ranks.AwaitSignal(syscall.SIGUSR1)
			transport{Cluster: c}.signal(t, "TERM")
			signalled.Wait().WantStatus(143).WantLines("saved", "saved", "saved")
			ranks.WantOnceEach(syscall.SIGUSR1, syscall.SIGTERM)

			running := gorun("sh", "-c", `[ $GORUN_RANK != 0 ] || echo $PPID >/run/gorun.pid; echo up; exec sleep 999`).
				Start()
			running.AwaitStdout("up", 3)
			if ports := c.Shell(t, "head", "ss -Hltn | grep -vE '127.0.0.1|::1' || :"); ports != "" {
				t.Errorf("a running job listens on\n%s", ports)
			}
			transport{Cluster: c}.signal(t, "KILL")
			running.Wait()
			c.AwaitNothingLeft(t)
		})
	}

	t.Run("PBS signals the whole session", func(t *testing.T) {
		ranks := harness.NewCheckpoint(t, 2, 1)
		cmd := harness.Gorun(t, "--ssh", "ssh", "-H", "head:1,n2:1").Then(ranks.Args...).
			Under("setsid", "--wait", "sh", "-c", `echo $$ >/run/session; exec "$@"`, "sh")
		job := c.On("head", cmd).Env(pbs...).Start()
		ranks.Await("ready")
		for _, sig := range []syscall.Signal{syscall.SIGUSR2, syscall.SIGTERM} {
			c.Shell(t, "head", fmt.Sprintf("kill -%d $(ps -o pid= --sid $(cat /run/session))", sig))
			ranks.AwaitSignal(sig)
		}
		job.Wait().WantStatus(143).WantLines("saved", "saved")
	})

	t.Run("a pbs_tmrsh that only wraps ssh", func(t *testing.T) {
		const script = "#!/bin/sh\nhost=$1; shift; exec ssh $host env STARTED_BY=wrapper \"$@\""
		path := "PATH=" + filepath.Dir(harness.WriteFile(t, t.TempDir(), "pbs_tmrsh", script)) + ":" + os.Getenv("PATH")
		for _, cookie := range []string{"PBS_JOBCOOKIE=", "PBS_JOBCOOKIE=5EC2E7"} {
			for _, flags := range []string{"", "--ssh pbs_tmrsh", "--launcher pbs"} {
				cmd := harness.Gorun(t, "--map-by", "ppr:1:node", "sh", "-c", whoStarted)
				cmd = c.On("head", cmd.Flags(strings.Fields(flags)...)).Env(pbs[0], pbs[2], cookie, path)
				cmd.Run().WantStatus(0).WantMessages(0).WantLines("head", "n2 wrapper", "n3 wrapper")
			}
		}
	})

	t.Run("a flux that fails", func(t *testing.T) {
		path := "PATH=" + filepath.Dir(harness.WriteFile(t, t.TempDir(), "flux",
			"#!/bin/sh\nexit 1")) + ":" + os.Getenv("PATH")
		cmd := c.On("head", harness.Gorun(t, "-n", "2", "-H", "n2,n3", "hostname")).Env("FLUX_URI=local:///gone", path)
		cmd.Run().WantStatus(0).WantMessages(1).WantStderr("warning", "FLUX_URI").WantLines("n2", "n3")
	})

	t.Run("choice", func(t *testing.T) {
		here := harness.Gorun(t, "-launcher", "fork", "hostname").
			Env("PE_HOSTFILE=" + harness.WriteFile(t, t.TempDir(), "hosts", "head 1 all.q@head UNDEFINED\n"))
		c.On("head", here).Run().WantStatus(0).WantLines("head")

		all := withStandIns(t, "pbs_tmrsh", "pbsdsh", "blaunch")
		part := harness.WriteFile(t, t.TempDir(), "part", "n2\n")
		if err := syscall.Chown(part, 1, 1); err != nil {
			t.Fatal(err)
		}
		for _, choice := range []struct {
			job               []string
			env, flags, wants string
		}{
			{pbs, all, "", "n2 pbs_tmrsh"},
			{pbs, all, "-launcher pbs", "n2 pbs_tmrsh"},
			{pbs, all, "-bootstrap pbsdsh", "n2 pbsdsh"},
			{pbs, all, "-bootstrap rsh -bootstrap-exec pbs_tmrsh", "n2 pbs_tmrsh"},
			{pbs, all, "-launcher ssh", "n2"},
			{pbs, withStandIns(t), "", "n2"},
			{append(pbs[:4:4], "PBS_NODEFILE="+part), all, "", "n2"},
			{lsf, all, "-bootstrap lsf", "n2 blaunch"},
			{lsf, withStandIns(t), "", "n2"},
			{[]string{"LSB_JOBID=7", "LSB_MCPU_HOSTS=head 1"}, all, "", "n2"},
		} {
			cmd := harness.Gorun(t, "-n", "1", "-H", "n2", "sh", "-c", whoStarted)
			cmd.Flags(strings.Fields(choice.flags)...)
			c.On("head", cmd).Env(choice.job...).Env(choice.env).Run().WantStatus(0).WantMessages(0).
				WantLines(choice.wants)
		}
	})
}
