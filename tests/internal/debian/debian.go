// Package debian prepares applications from Debian's packages, for tests and benchmarks.
package debian

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// Python returns the interpreter that Debian's modules are for. If the module is missing, it ends the test as
// testenv.Missing does.
func Python(t testing.TB, module string) string {
	t.Helper()
	python := testenv.Need(t, "/usr/bin/python3")
	const find = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))"
	if harness.Command(t, python, "-c", find, module).Run().Status != 0 {
		testenv.Missing(t, module)
	}
	return python
}

// Numpy returns the command of a script that loads libgomp and numpy, and takes the given steps.
func Numpy(t testing.TB, steps ...string) []string {
	t.Helper()
	return append([]string{Python(t, "numpy"), harness.Path("tests/apps/testdata/threads.py")}, steps...)
}

// NumpyMasks returns what the step "masks" should print in a rank with one OpenMP thread for each place.
func NumpyMasks(rank string, hwthreads int, places []string) string {
	// An interpreter's main thread leads the OpenMP team, but keeps the rank's whole mask.
	masks := append([]string{rank}, places[1:]...)
	team, blasWorkers := strings.Join(slices.Sorted(slices.Values(masks)), " "), len(places)-1
	return fmt.Sprintf(`blas %[1]d%[2]s
openmp %[3]s
affinity %[4]d
threads %[5]s %[5]s
fork %[5]s %[5]s
spawn %[5]s %[5]s
forkserver %[5]s %[5]s
subprocess %[5]s
openmp afterwards %[3]s
`, len(places), strings.Repeat(" "+rank, blasWorkers), team, hwthreads, rank)
}

// PETSc returns a command that solves a system of this many equations with petsc4py.
func PETSc(t testing.TB, size int) []string {
	t.Helper()
	// PETSc must be told which build to use, because only its large development package sets a default.
	builds, _ := filepath.Glob("/usr/lib/petscdir/*/*-real/lib/python3/dist-packages")
	if len(builds) == 0 {
		testenv.Missing(t, "petsc4py")
	}
	return []string{
		"env", "PYTHONPATH=" + builds[0], Python(t, "numpy"), harness.Path("tests/apps/testdata/poisson.py"),
		"-size", strconv.Itoa(size), "-ksp_type", "cg", "-pc_type", "jacobi",
	}
}

// LAMMPS returns a command that simulates a fluid for this many steps.
func LAMMPS(t testing.TB, steps int) []string {
	t.Helper()
	input := harness.Path("tests/apps/testdata/melt.lmp")
	return []string{testenv.Need(t, "lmp"), "-in", input, "-var", "steps", strconv.Itoa(steps), "-log", "none"}
}

// Water returns the flags with which GROMACS's mdrun simulates a box of water, writing to a temporary directory.
func Water(t testing.TB) []string {
	t.Helper()
	testenv.Need(t, "gmx_mpi")
	dir := t.TempDir()
	const prepare = `cp "$0"/water.* .
		gmx solvate -cs -box 3 -o conf.gro -p water.top
		gmx grompp -f water.mdp -p water.top -o water.tpr`
	harness.Command(t, "sh", "-ec", prepare, harness.Path("tests/apps/testdata")).Dir(dir).Run().WantStatus(0)
	return []string{"-deffnm", filepath.Join(dir, "water"), "-nobackup"}
}
