//go:build system

// Package apps runs programs from Debian's packages under gorun.
package apps

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/debian"
	"gorun/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// onLoopback is for parents and their spawned children, which talk by TCP.
const onLoopback = "OMPI_MCA_btl_tcp_if_include=lo"

func wantStdout(t *testing.T, result harness.Result, texts ...string) {
	t.Helper()
	result.WantStatus(0)
	for _, text := range texts {
		if !strings.Contains(result.Stdout, text) {
			t.Errorf("want %q\n%s", text, result)
		}
	}
}

// onTwoCores prepares a run under --verify. Its ranks share two cores, whatever the machine has.
func onTwoCores(t *testing.T, flags string, command ...string) *harness.Cmd {
	t.Helper()
	return harness.Gorun(t, command...).Flags(strings.Fields("--verify --cpu-set 0,1 " + flags)...).Env(onLoopback)
}

func TestLAMMPS(t *testing.T) {
	command := debian.LAMMPS(t, 30) // few steps, since on a loaded machine every message waits for the scheduler
	result := onTwoCores(t, "-np 2", command...).Run().WantStderr("verify: ok")
	wantStdout(t, result, "2 MPI tasks x 1 OpenMP threads", "Total wall time")
}

func TestPETSc(t *testing.T) {
	command := debian.PETSc(t, 30000) // a small system is solved before --verify can judge it
	for _, ranks := range []string{"1", "2"} {
		// A lone rank leaves a core unused, which is a warning.
		result := onTwoCores(t, "-np "+ranks, command...).Run().WantStderr("in place")
		wantStdout(t, result, "converged: True on "+ranks)
	}
}

func TestMPI4Py(t *testing.T) {
	python := debian.Python(t, "mpi4py")
	pool := harness.Path("tests/apps/testdata/pool.py")
	for command, want := range map[string]string{
		"-n 2 PYTHON -m mpi4py.bench helloworld":             "process 1 of 2",
		"-n 2 PYTHON -m mpi4py.bench ringtest -n 65536":      "2 processes, 65536 bytes",
		"-n 1 PYTHON POOL":                                   "2470 from 2 workers",
		"-n 3 --oversubscribe PYTHON -m mpi4py.futures POOL": "2470 from 2 workers",
	} {
		args := strings.Fields(command)
		for i, arg := range args {
			args[i] = strings.NewReplacer("PYTHON", python, "POOL", pool).Replace(arg)
		}
		wantStdout(t, harness.Gorun(t, args...).Env(onLoopback).Run(), want)
	}
}

func TestDynamicProcessesAreLabelledAndVerified(t *testing.T) {
	python := debian.Python(t, "mpi4py")
	for _, c := range []struct {
		way, ranks string
		want       []string
	}{
		{"repeated", "1", []string{"[1,1]<stdout>:leaf", "[1,2]<stdout>:leaf"}},
		{"nested", "1", []string{"[1,2]<stdout>:leaf"}},
		{"multiple", "1", []string{"[1,1]<stdout>:leaf of program 0", "[1,2]<stdout>:leaf of program 1"}},
		{"connect", "2", []string{"[1,1]<stdout>:connected"}},
	} {
		t.Run(c.way, func(t *testing.T) {
			result := harness.Gorun(t, "-n", c.ranks, "--map-by", "hwthread", "--verify", "--tag-output",
				python, harness.Path("tests/apps/testdata/dynamic.py"), c.way).Env(onLoopback).Run()
			wantStdout(t, result.WantStderr("gorun: verify:"), c.want...)
		})
	}
}

func TestHPCChallenge(t *testing.T) {
	testenv.Need(t, "hpcc")
	dir := t.TempDir()
	// With no input file it solves a small problem on a grid of its own choice.
	harness.Gorun(t, "-np", "2", "hpcc").Dir(dir).Run().WantStatus(0)
	report, err := os.ReadFile(filepath.Join(dir, "hpccoutf.txt"))
	text := string(report)
	if !strings.Contains(text, "\nSuccess=1\n") || !strings.Contains(text, "\nCommWorldProcs=2\n") {
		t.Errorf("hpcc reports no success on two ranks: %v\n%s", err, report)
	}
}

func TestCTestUsesGorunAsMPIExec(t *testing.T) {
	testenv.Need(t, "cmake")
	dir := t.TempDir()
	mpiexec := filepath.Join(dir, "mpiexec")
	if err := os.Symlink(harness.Binary(t), mpiexec); err != nil {
		t.Fatal(err)
	}
	harness.Command(t, "cmake", "-S", harness.Path("tests/apps/testdata/ctest"), "-B", dir,
		"-DMPIEXEC_EXECUTABLE="+mpiexec, "-DMPI_C_COMPILER="+testenv.Need(t, "mpicc.openmpi")).Run().WantStatus(0)
	harness.Command(t, "cmake", "--build", dir).Run().WantStatus(0)
	wantStdout(t, harness.Command(t, "ctest", "-j", "4", "-V").Dir(dir).Run(), "Test command: "+mpiexec,
		"0 tests failed out of 6")
}
