//go:build system

package system

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gorun/tests/internal/harness"
)

// A slurm is a one-node cluster inside the server machine, with the example prolog installed.
type slurm struct{ dir string }

// command prepares a run with gorun in PATH and the prolog switched off.
func (s slurm) command(t *testing.T, program string, args ...string) *harness.Cmd {
	t.Helper()
	return harness.Command(t, program, args...).Dir(s.dir).Env("SLURM_CONF="+s.dir+"/slurm.conf", "GORUN_PROLOG=off",
		"PATH="+filepath.Dir(harness.Binary(t))+":"+os.Getenv("PATH"))
}

// typed prepares a command as the manual shows it, with program for ./app.
func (s slurm) typed(t *testing.T, line, program string) *harness.Cmd {
	t.Helper()
	words := strings.Fields(strings.Replace(line, "./app", program, 1))
	return s.command(t, words[0], words[1:]...)
}

func TestUnderSlurm(t *testing.T) {
	harness.NeedSlurm(t)
	probe, plugin := harness.Libgomp.Probe(t), harness.Plugin(t)
	harness.CheckpointProgram(t)
	server.run(t, func(t *testing.T) {
		s := slurm{harness.StartSlurm(t, "Sockets=2 CoresPerSocket=6 ThreadsPerCore=2",
			"TaskProlog="+harness.Path("examples/task-prolog"))}
		t.Run("exec gives four ranks a quarter each", func(t *testing.T) {
			for _, line := range manualCommands(t, "docs/other-launchers.md", "srun") {
				s.typed(t, line, probe).Run().WantStatus(0).WantMessages(0).WantMasks(quarters)
			}
		})
		t.Run("gorun goes by the kernel's CPU numbers", func(t *testing.T) { testSlurmsNumbering(t, s, probe) })
		t.Run("ranks get Slurm's signals and time", func(t *testing.T) { testCheckpoint(t, s) })
		t.Run("the prolog gives them the same", func(t *testing.T) {
			s.command(t, "srun", "-n4", "-c6", "-m", "block:block", "--cpu-bind=sockets",
				"sh", "-c", `GORUN_RANK=$SLURM_PROCID GORUN_SIZE=4 exec "$0"`, probe).
				Env("GORUN_PROLOG=on").Run().WantStatus(0).WantMessages(0).WantMasks(quarters)
		})
		t.Run("direct launch", func(t *testing.T) { testDirectLaunch(t, s, probe) })
		t.Run("plugin", func(t *testing.T) { testPlugin(t, s, plugin, probe) })
	})
}

// batch runs a batch script, and returns its output.
func (s slurm) batch(t *testing.T, flags, script string) harness.Result {
	t.Helper()
	const submitAndShow = `rm -f out; sbatch -Q -W -o out $0 --wrap "$1"; status=$?; cat out; exit $status`
	return s.command(t, "sh", "-c", submitAndShow, flags, script).Run().WantStatus(0)
}

func testSlurmsNumbering(t *testing.T, s slurm, probe string) {
	t.Helper()
	// Another job holds the first socket.
	s.command(t, "salloc", "--no-shell", "-n12", "-m", "block:block").Run().WantStatus(0)
	defer s.command(t, "scancel", "--me").Run()
	result := s.batch(t, "-n2 -c4 -m block:block", "scontrol show -d job $SLURM_JOB_ID; taskset -pc $$; gorun "+probe).
		WantMasks(harness.Masks{{"6", "18", "7", "19"}, {"8", "20", "9", "21"}})
	if !strings.Contains(result.Stdout, "CPU_IDs=12-19") || !strings.Contains(result.Stdout, "list: 6-9,18-21") {
		t.Errorf("want Slurm's numbers to differ from the kernel's\n%s", result)
	}
	// From inside a step, the agent is a step of its own.
	s.batch(t, "-n2 -c2 -m block:block --hint=nomultithread", "srun -n1 -c1 gorun "+probe).
		WantMasks(harness.Masks{{"6,18", "7,19"}, {"8,20", "9,21"}})
}

// With proctrack/cgroup, Slurm signals only a step's tasks, and kills all of the batch script's children with it.
func testCheckpoint(t *testing.T, s slurm) {
	t.Helper()
	ranks := harness.NewCheckpoint(t, 2, 7)
	s.command(t, "sbatch", "-Q", "-n2", "-o", "/dev/null", "--wrap", "gorun "+ranks.Line()+"; :").Run().WantStatus(0)
	ranks.Await("ready")
	s.command(t, "scancel", "--me", "--signal=USR1").Run().WantStatus(0)
	ranks.AwaitSignal(syscall.SIGUSR1)
	s.command(t, "scancel", "--me").Run().WantStatus(0)
	ranks.Await("saved")
	harness.Await(t, "the job's end", func() bool { return s.command(t, "squeue", "-h").Run().Stdout == "" })
	ranks.WantOnceEach(syscall.SIGUSR1, syscall.SIGTERM)
	if left, _ := filepath.Glob("/dev/shm/gorun-jobs-*/*"); left != nil {
		t.Errorf("Slurm had to kill the agent, which left %s", left)
	}
}
