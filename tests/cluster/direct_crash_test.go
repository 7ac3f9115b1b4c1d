//go:build system

package cluster

import (
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

func TestADirectLaunchReportsACrash(t *testing.T) {
	testenv.Need(t, "eu-addr2line")
	c := harness.NewCluster(t, "CPUS=2")
	job := func(t *testing.T, args ...string) harness.Result {
		t.Helper()
		gorun := harness.Gorun(t, args...).Env("UCX_TLS=tcp,self").Dir(t.TempDir())
		return c.On("head", gorun.Under("salloc", "-Q", "-N2", "-n2")).Run()
	}
	want := func(t *testing.T, result harness.Result, reports int, texts ...string) {
		t.Helper()
		if got := strings.Count(result.WantStderr(texts...).Stderr, "innermost call first"); got != reports {
			t.Errorf("got %d reports, want %d\n%s", got, reports, result)
		}
		if result.Status == 0 {
			t.Errorf("the job has succeeded\n%s", result)
		}
	}

	// Only rank 1 crashes. Its death ends the step, or makes its peer abort.
	for plugin, library := range map[string]harness.MPILibrary{"pmix": harness.OpenMPI4, "pmi2": harness.MPICH4} {
		t.Run(library.Name, func(t *testing.T) {
			const killed = "gorun: rank 1 on n2 was killed by SIGSEGV"
			program := library.CompileFile(t, "tests/testdata/crash/crash.c", "-DWITH_MPI", "-g", "-O0", "-pthread")
			want(t, job(t, "srun", "-K1", "--mpi="+plugin, program, "overflow"), 1, killed, "the stack overflowed")
			want(t, job(t, "--direct-launch", "always", program, "fault"), 1, killed, "store  crash.c:")
		})
	}
	c.AwaitNothingLeft(t)
}
