//go:build conda

package openmp

import (
	"testing"

	"gorun/tests/internal/harness"
)

// pytorch comes with numpy on MKL, and with joblib.
const pytorch harness.CondaPackage = "pytorch"

func TestMKLConfinesNothingToOneOpenMPPlace(t *testing.T) {
	libraries := pytorch.Prefix(t) + "/lib"
	for _, runtime := range []harness.Runtime{harness.Libgomp, harness.LibompUnderTest(t)} {
		program := runtime.Compile(t, "tests/testdata/mkl.c", "-pthread", libraries+"/libmkl_rt.so",
			"-Wl,-rpath,/usr/lib/x86_64-linux-gnu:"+libraries)
		const want = "mkl 2 thread 2 child 2, mkl 2 thread 2 child 2, forked mkl 1 count 2"
		harness.CheckSteps(t, program, harness.Steps("", want), harness.Steps("team", want))
	}
}

func TestWorkersOfPythonBesideOpenMP(t *testing.T) {
	bin, script := pytorch.Prefix(t)+"/bin/", harness.Path("tests/testdata/workers.py")
	python := func() *harness.Cmd { return harness.TwoPlaces(t, bin+"python", "-W", "ignore", script) }
	for _, c := range []harness.StepsCase{
		harness.Steps("numpy_pools", "2 2 2 2 2, 2 2 2 2 2"),
		harness.Steps("data_loader", "2 2 2"),
		harness.Steps("joblib_workers", "2 1 1"),
		harness.Steps("bind_and_import", "1 1"),
		harness.Steps("mkl_pools", "2 1 1 1"),
	} {
		c.Check(t, python()).WantSilence()
	}
	harness.Steps("joblib_workers", "2 2 2").Check(t, python().Env("OMP_NUM_THREADS=2"))

	asModule := []string{bin + "python", "-W", "ignore", "-mtorch.distributed.run"}
	for _, launcher := range [][]string{{bin + "torchrun"}, asModule} {
		torchrun := func() *harness.Cmd {
			return harness.TwoPlaces(t, launcher...).Then("--nproc-per-node", "2", "--rdzv-backend", "c10d",
				"--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1", script)
		}
		harness.Steps("torchrun_worker", "1 2, 1 2").Check(t, torchrun())
		harness.Steps("torchrun_worker", "2 2, 2 2").Check(t, torchrun().Env("OMP_NUM_THREADS=2"))
	}
}
