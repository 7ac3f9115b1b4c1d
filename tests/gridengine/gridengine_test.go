//go:build system

// Package gridengine tests gorun in jobs of a real Grid Engine, on the hosts of a harness.Cluster.
package gridengine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestGridEngine(t *testing.T) {
	for _, program := range []string{"qsub", "/usr/sbin/sge_qmaster", "/usr/sbin/sge_execd"} {
		testenv.Need(t, program)
	}
	c := harness.NewCluster(t, "SLURM=no")
	harness.Command(t, harness.Path("tests/tools/gridengine"), c.Dir).Run().WantStatus(0)
	client := func(program string, args ...string) harness.Result {
		cmd := harness.Command(t, program, args...).Env("SGE_ROOT="+c.Dir+"/sge", "SGE_CELL=default")
		return c.On("head", cmd).Run()
	}
	// submit starts a script on n1 to n3, and returns the job's id and what reads its output.
	submit := func(environment, script string, args ...string) (string, func() string) {
		dir := t.TempDir()
		output := filepath.Join(dir, "output")
		flags := []string{
			"-terse", "-pe", environment, "6", "-masterq", "all.q@n1", "-wd", dir, "-j", "y", "-o", output,
			"-v", "OMPI_MCA_mpi_yield_when_idle=1",
			harness.WriteFile(t, dir, "job", script+"\necho THE END\n"), harness.Binary(t),
		}
		id := client("qsub", append(flags, args...)...).WantStatus(0).Stdout
		return strings.TrimSpace(id), func() string {
			text, _ := os.ReadFile(output) // it is empty until the job starts
			return string(text)
		}
	}
	want := func(output func() string, counts map[string]int) {
		t.Helper()
		harness.Await(t, "the job's end", func() bool { return strings.Contains(output(), "THE END") })
		for text, count := range counts {
			if strings.Count(output(), text) != count {
				t.Errorf("want %q %d times in\n%s", text, count, output())
			}
		}
	}
	const ancestry = `sh -c 'echo $(hostname) under $(ps -o comm= $(ps -o ppid= $PPID))'`

	_, output := submit("tight", `"$1" "$2"; "$1" -launcher sge -n 6 --agent-path "$3"/* `+ancestry,
		harness.Compile(t, "mpicc.openmpi", "tests/testdata/mpi/ring.c"), filepath.Dir(harness.OddAgent(t)))
	want(output, map[string]int{
		"sum=15 node=2 wrong=0": 6, "n1 under": 2, "n2 under qrsh_starter": 2, "n3 under qrsh_starter": 2, "gorun:": 0,
	})

	_, output = submit("loose", `"$1" `+ancestry+`; "$1" -launcher sge -n 6 true; echo status $?`)
	want(output, map[string]int{"qrsh failed, so the ranks run over ssh": 1, "under sshd": 4, "status 125": 1})

	id, output := submit("tight", `"$1" sh -c 'setsid sleep 999 & echo up; exec sleep 999'`)
	harness.Await(t, "the ranks", func() bool { return strings.Count(output(), "up") == 6 })
	client("qdel", id).WantStatus(0)
	c.AwaitNothingLeft(t)
	for _, host := range []string{"n1", "n2", "n3"} {
		const left = "pgrep -l 'qrsh|shepherd'; find /run -name 'gorun-*'"
		harness.Await(t, "no task or file on "+host, func() bool { return c.Shell(t, host, left) == "" })
	}
}
