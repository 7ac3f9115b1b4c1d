//go:build system

package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

// crayProgram returns a program that is linked to a library with the name of Cray MPICH.
func crayProgram(t *testing.T) string {
	t.Helper()
	const name = "libmpi_gnu_123.so.12"
	library := harness.Compile(t, "gcc", "tests/testdata/cray/library.c", "-shared", "-fPIC", "-Wl,-soname,"+name)
	dir := filepath.Dir(harness.Symlink(t, library, name))
	return harness.Compile(t, "gcc", "tests/testdata/cray/program.c", library, "-Wl,-rpath,"+dir)
}

// TestThroughCraysMpiexec uses a stand-in for PALS, whose behaviour is model-labelled. The kernel gives the masks.
func TestThroughCraysMpiexec(t *testing.T) {
	c, program, dir := harness.NewCluster(t, "SLURM=no"), crayProgram(t), t.TempDir()
	log, withPALS := filepath.Join(dir, "log"), "PATH="+harness.Path("tests/testdata/cray")+":"+os.Getenv("PATH")
	pbs := []string{"PBS_JOBID=7.head", "PBS_NODEFILE=" + harness.WriteFile(t, dir, "7.head", "n1\nn1\nn2\nn2\n")}
	gorun := func(t *testing.T, line string) *harness.Cmd {
		words := strings.Fields(strings.ReplaceAll(line, "APP", program))
		return c.On("head", harness.Gorun(t, words...)).Env(pbs...).Env(withPALS, "TEST_PALS_LOG="+log)
	}
	wantWords := func(t *testing.T, words ...string) {
		t.Helper()
		text, _ := os.ReadFile(log) // a missing file has none of the words
		lines := strings.Split(strings.TrimSpace(string(text)), "\n")
		for _, word := range words {
			if last := lines[len(lines)-1]; !strings.Contains(last, word) {
				t.Errorf("mpiexec's line lacks %q: %s", word, last)
			}
		}
	}

	t.Run("the stand-in alone", func(t *testing.T) {
		c.On("head", harness.Command(t, "env", "mpiexec", "-n", "2", program)).Env(pbs...).Env(withPALS).Run().
			WantStatus(0).WantLines("0/2 app=0 n1 cpus=0, threads=unset", "1/2 app=0 n2 cpus=0, threads=unset")
	})

	t.Run("masks and hosts", func(t *testing.T) {
		gorun(t, "mpiexec -n 3 -ppn 2 --cpu-bind list:1:0 --no-vni --pmi=cray --rlimits ALL --notes APP").Run().
			WantStatus(0).WantMessages(0).WantLines(
			"0/3 app=0 n1 cpus=1, threads=1", "1/3 app=0 n1 cpus=0, threads=1", "2/3 app=0 n2 cpus=1, threads=1")
		wantWords(t, "--no-vni", "--pmi cray", "--rlimits ALL", "--no-transfer", "--cpu-bind none")

		gorun(t, "-np 3 --map-by node --bind-to hwthread --cpu-set 0,1 --use-hwthread-cpus APP").
			Env("TEST_PALS_IS_OLD=1", "PALS_ENVALL=false", "PALS_HOSTLIST=n2").Run().WantStatus(0).WantLines(
			"0/3 app=0 n1 cpus=0, threads=1", "1/3 app=0 n2 cpus=0, threads=1", "2/3 app=0 n1 cpus=1, threads=1")
	})

	t.Run("several programs", func(t *testing.T) {
		gorun(t, "mpiexec -l -n 1 -ppn 1 --cpu-bind list:1 APP : -n 1 --no-vni APP").Run().WantStatus(0).
			WantLines("n1 0: 0/2 app=0 n1 cpus=1, threads=1", "n2 1: 1/2 app=1 n2 cpus=1, threads=1")
	})

	t.Run("always", func(t *testing.T) {
		gorun(t, "--direct-launch always --verify mpiexec -n 2 -ppn 1 -d 2 --cpu-bind depth sh -c").
			Then(`echo $PALS_DEPTH $GORUN_RANK $GORUN_SIZE $(taskset -p $$ | cut -d: -f2); exit $((GORUN_RANK * 3))`).
			Env("TEST_PALS_IS_OLD=1").Run().WantStatus(3).WantLines("2 0 2 3", "2 1 2 3")

		// The stand-in serves no PMIx, so the program is named and not run.
		gorun(t, "--direct-launch always -np 1 env true "+harness.Hello(t, "mpicc.openmpi")).Run().WantStatus(0)
		wantWords(t, "--pmi pmix")
	})

	t.Run("other programs keep gorun's start", func(t *testing.T) {
		gorun(t, "mpiexec -n 1 sh -c").Then("echo ${PALS_APID-own}").Run().WantStatus(0).WantLines("own")
	})

	t.Run("refusals", func(t *testing.T) {
		gorun(t, "-np 3 -H n1:1,n2:2 APP").Run().WantStatus(125).WantStderr("by Cray's mpiexec", "-ppn")
		gorun(t, "--direct-launch always -np 2 --stdin 1 true").Run().WantStatus(125).
			WantStderr("Cray's mpiexec cannot serve a choice of standard input")
	})

	t.Run("no direct launch", func(t *testing.T) {
		const warning, failure = "the program needs Cray's PMI, which takes a direct launch", "PMI: no launcher"
		gorun(t, "--direct-launch never -np 1 APP").Run().WantStatus(1).WantStderr(warning, "is never", failure)
		gorun(t, "-np 1 APP").Env("PATH="+os.Getenv("PATH")).Run().WantStatus(1).WantStderr(warning, failure)
		harness.Gorun(t, "-np", "1", program).Env("CRAYPE_VERSION=2.7.30").Run().WantStatus(1).
			WantStderr(warning, failure)
	})
	c.AwaitNothingLeft(t)
}
