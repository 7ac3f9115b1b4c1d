//go:build conda

package tests

import (
	"testing"

	"gorun/tests/internal/harness"
)

// pytorch comes with numpy on MKL, and with joblib.
const pytorch condaPackage = "pytorch"

func TestMKLConfinesNothingToOneOpenMPPlace(t *testing.T) {
	libraries := pytorch.prefix(t) + "/lib"
	for _, runtime := range []harness.Runtime{harness.Libgomp, libomp(t)} {
		program := runtime.Compile(t, "tests/testdata/mkl.c", "-pthread", libraries+"/libmkl_rt.so",
			"-Wl,-rpath,/usr/lib/x86_64-linux-gnu:"+libraries)
		const want = "mkl 2 thread 2 child 2, mkl 2 thread 2 child 2, forked mkl 1 count 2"
		checkSteps(t, program, stepsCase{"", want}, stepsCase{"team", want})
	}
}

func TestWorkersOfPythonBesideOpenMP(t *testing.T) {
	bin, script := pytorch.prefix(t)+"/bin/", harness.Path("tests/testdata/workers.py")
	python := func() *harness.Cmd { return twoPlaces(t, bin+"python", "-W", "ignore", script) }
	for _, c := range []stepsCase{
		{"numpy_pools", "2 2 2 2 2, 2 2 2 2 2"}, {"data_loader", "2 2 2"}, {"joblib_workers", "2 1 1"},
		{"bind_and_import", "1 1"}, {"mkl_pools", "2 1 1 1"},
	} {
		wantSilence(t, c.check(t, python()))
	}
	stepsCase{"joblib_workers", "2 2 2"}.check(t, python().Env("OMP_NUM_THREADS=2"))

	asModule := []string{bin + "python", "-W", "ignore", "-mtorch.distributed.run"}
	for _, launcher := range [][]string{{bin + "torchrun"}, asModule} {
		torchrun := func() *harness.Cmd {
			return twoPlaces(t, launcher...).Then("--nproc-per-node", "2", "--rdzv-backend", "c10d",
				"--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1", script)
		}
		stepsCase{"torchrun_worker", "1 2, 1 2"}.check(t, torchrun())
		stepsCase{"torchrun_worker", "2 2, 2 2"}.check(t, torchrun().Env("OMP_NUM_THREADS=2"))
	}
}
