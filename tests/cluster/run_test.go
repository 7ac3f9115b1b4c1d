//go:build system

package cluster

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

func TestOneWorldAcrossNodes(t *testing.T) {
	openMPI := harness.Compile(t, "mpicc.openmpi", "tests/testdata/mpi/ring.c")
	mpich := harness.Compile(t, "mpicc.mpich", "tests/testdata/mpi/ring.c")
	ring := func(sharers ...int) (lines []string) {
		for rank, n := range sharers {
			lines = append(lines, fmt.Sprintf("rank=%d sum=%d node=%d wrong=0", rank,
				len(sharers)*(len(sharers)-1)/2, n))
		}
		return lines
	}
	forEachTransport(t, func(t *testing.T, via transport) {
		// The hosts share this machine's CPUs, so ranks that spin must make way.
		const yield = "OMPI_MCA_mpi_yield_when_idle=1"
		for flags, sharers := range map[string][]int{
			"-np 5": {2, 2, 2, 2, 1}, "-np 4 --map-by node": {2, 1, 1, 2}, "-np 3 --map-by core": {2, 2, 1},
		} {
			for _, program := range []string{openMPI, mpich} {
				result := via.gorun(t, append(strings.Fields(flags), program)...).Env(yield).Run()
				if result.Status != 99 { // see ring.c
					result.WantStatus(0)
				}
				result.WantLines(ring(sharers...)...)
			}
		}
		spawned := via.gorun(t, "-np", "3", "--map-by", "core",
			harness.Compile(t, "mpicc.openmpi", "tests/testdata/mpi/spawn.c"), "3").Env(yield).Run()
		spawned.WantStatus(0).WantMessages(0)
		if strings.Count(spawned.Stdout, "sum=15") != 6 {
			t.Errorf("want three parents and three children\n%s", spawned)
		}
		directModex := []string{yield, "OMPI_MCA_pmix_base_async_modex=1", "OMPI_MCA_pmix_base_collect_data=0"}
		via.gorun(t, openMPI).Env(directModex...).Run().WantStatus(0).WantLines(ring(2, 2, 2, 2, 2, 2)...)
		via.gorun(t, "-np", "5", harness.Fence(t), "halves").Run().WantStatus(0).WantLines("0:306", "1:204",
			"2:306", "3:204", "4:306")
		via.gorun(t, harness.Compile(t, "mpicc.openmpi", "tests/testdata/mpi/misbehave.c"), "abort").Env(yield).Run().
			WantStatus(42).WantStderr("rank 5 on n3 called MPI_Abort")
		via.AwaitNothingLeft(t)
	})
}

func TestWhatWorksOnOneNodeWorksOnMany(t *testing.T) {
	forEachTransport(t, func(t *testing.T, via transport) {
		t.Run("environment and directory", func(t *testing.T) {
			dir := t.TempDir()
			result := via.gorun(t, "-np", "1", "-x", "HOST", "sh", "-c", `echo "$(pwd) $OWN $HOST $SLURM_NODEID $1"`,
				"sh", "$(a) 'b'").
				Env("OWN=a;b", "HOST=kept", "SLURM_NODEID=9").Dir(dir).Run().WantStatus(0)
			result.WantLines(dir + " a;b kept " + map[bool]string{true: "0"}[via.slurm] + " $(a) 'b'")
		})
		t.Run("input and output", func(t *testing.T) {
			data := make([]byte, 8<<20)
			_, _ = rand.NewChaCha8([32]byte{}).Read(data)
			result := via.gorun(t, "--stdin", "4", "cat").Stdin(string(data)).Run()
			if result.Status != 0 || result.Stdout != string(data) {
				t.Errorf("status %d, and %d bytes for the %d sent\n%s", result.Status, len(result.Stdout), len(data),
					result.Stderr)
			}
			var counts [6]int
			result = via.gorun(t, "sh", "-c", `seq -f "$GORUN_RANK %g" 50000`).Run().WantStatus(0)
			for line := range strings.Lines(result.Stdout) {
				rank := int(line[0]-'0') % len(counts)
				counts[rank]++
				if line != fmt.Sprintln(rank, counts[rank]) {
					t.Fatalf("got %q after %v lines", line, counts)
				}
			}
			if counts != [6]int{50000, 50000, 50000, 50000, 50000, 50000} {
				t.Errorf("got %v lines", counts)
			}
		})
		t.Run("statuses", func(t *testing.T) {
			via.gorun(t, "sh", "-c", `[ $GORUN_RANK = 3 ] && exit 7; exec sleep 999`).Run().WantStatus(7).
				WantMessages(1).WantStderr("rank 3 on n2")
			via.gorun(t, "./absent").Run().WantStatus(127).WantMessages(1).WantStderr(`cannot run "./absent"`)
		})
		t.Run("signals", func(t *testing.T) {
			const script = `trap 'echo noted' USR1; trap 'echo saved; exit' TERM
				echo ready; while :; do sleep 0.1; done`
			job := via.gorun(t, "--grace", "9999", "sh", "-c", script).Start()
			job.AwaitStdout("ready", 6)
			via.signal(t, "USR1")
			job.AwaitStdout("noted", 6)
			via.signal(t, "TERM")
			job.AwaitStdout("saved", 6)
			job.Wait().WantStatus(143)
		})
		t.Run("guard and verification", func(t *testing.T) {
			spin := harness.Compile(t, "gcc", "tests/testdata/spin.c", "-pthread")
			widened := []string{"--verify", "--map-by", "ppr:1:node:pe=1", "--wrap", "taskset ffffffff", spin, "sleep"}
			via.gorun(t, widened...).Run().WantStatus(0).WantStderr("ok: 3 threads of 3 ranks")
			via.gorun(t, append([]string{"--no-guard"}, widened...)...).Run().WantStatus(123).WantStderr("rank 2 on n3")
		})
		via.AwaitNothingLeft(t)
	})
}

func TestABareJobDoesWhatTheAllocationAsked(t *testing.T) {
	c := harness.NewCluster(t, "CPUS=2")
	const report = `echo $GORUN_RANK $(hostname) $OMP_NUM_THREADS`
	for request, want := range map[string][]string{
		"salloc -Q -N3 -n5":                              {"0 n1 1", "1 n1 1", "2 n2 1", "3 n2 1", "4 n3"},
		"salloc -Q -N2 --ntasks-per-node=1 -c2":          {"0 n1 2", "1 n2 2"},
		"salloc -Q -N2 -n2 -c2 srun -N1 -n1 -c1 --exact": {"0 n1 2", "1 n2 2"},
		"salloc -Q -N2 -n3 -O srun -N1 -n1":              {"0 n1 1", "1 n1 1", "2 n2"},
		"salloc -Q -N2 -n4 srun -N1 -n1":                 {"0 n1 1", "1 n1 1", "2 n2 1", "3 n2 1"},
	} {
		c.AwaitFreeNodes(t)
		words := strings.Fields(request)
		result := c.On("head", harness.Gorun(t, "sh", "-c", report).Under(words[0], words[1:]...)).Run().WantStatus(0)
		for _, line := range want {
			if !strings.Contains(result.Stdout, line) || strings.Count(result.Stdout, "\n") != len(want) {
				t.Errorf("want %q\n%s", want, result)
			}
		}
	}
	c.On("head", harness.Gorun(t, "--summary", "--ssh", "ssh", "true").Under("salloc", "-Q", "-N2")).Run().
		WantStatus(0).WantStderr("--ssh bypasses Slurm")
	c.AwaitFreeNodes(t)
	output := filepath.Join(t.TempDir(), "out")
	c.On("head", harness.Command(t, "sbatch", "-Q", "-W", "-N2", "-n3", "-o", output, "--wrap",
		harness.Binary(t)+" hostname | sort")).Run().WantStatus(0)
	if got, _ := os.ReadFile(output); !strings.HasSuffix(string(got), "n1\nn1\nn2\n") {
		t.Errorf("the batch job printed %q", got)
	}
}

func TestHostsOverSSH(t *testing.T) {
	c := harness.NewCluster(t, "SLURM=no")
	gorun := func(args ...string) *harness.Cmd { return c.On("head", harness.Gorun(t, args...)) }
	dir := t.TempDir()
	file := func(name, text string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	nodes := file("nodes", "head\nn2\nn2\n")
	for _, variable := range []string{
		"PBS_NODEFILE=" + nodes, "LSB_DJOB_HOSTFILE=" + nodes, "LSB_MCPU_HOSTS=head 1 n2 2",
	} {
		gorun("hostname").Env(variable).Run().WantStatus(0).WantLines("head", "n2", "n2")
	}

	// This login prints a banner, and gives n2 one CPU, which only its agent can tell.
	narrow := file("ssh", "#!/bin/sh\nprintf banner; host=$1; shift; exec ssh $host taskset -c "+
		strings.FieldsFunc(c.Shell(t, "n2", "taskset -pc $$ | cut -d: -f2"),
			func(r rune) bool { return r < '0' || r > '9' })[0]+` "$@"`)
	plan := gorun("plan", "--json", "--ssh", narrow, "--hostfile", file("one", "n2\n")).Run().WantStatus(0)
	if strings.Count(plan.Stdout, `"rank"`) != 1 {
		t.Errorf("want one rank\n%s", plan)
	}

	odd := filepath.Join(dir, "a $(touch hit) 'b' !")
	if err := os.Symlink(harness.Binary(t), odd); err != nil {
		t.Fatal(err)
	}
	gorun("-H", "n1", "--agent-path", odd, "hostname").Run().WantStatus(0).WantLines("n1")

	for shell, want := range map[string]string{"ssh -tt": "has a terminal", "ssh -n": "must pass it on"} {
		gorun("-H", "n1", "--ssh", shell, "true").Run().WantStatus(125).WantStderr("n1", want)
	}
	for agent, want := range map[string]string{
		"/absent": "cannot run /absent",
		"true":    "before true answered",
		file("old", "#!/bin/sh\necho '@gorun - !0.0.1'; exec cat >/dev/null"): "is version 0.0.1",
	} {
		gorun("-H", "n1", "--agent-path", agent, "true").Run().WantStatus(125).WantStderr("n1", want)
	}
	c.AwaitNothingLeft(t)
}
