package harness

import (
	"testing"
)

// An MPILibrary is an MPI that gorun must be able to launch.
type MPILibrary struct {
	Name string
	// A library has either Debian's compiler or a package from conda-forge.
	compiler string
	CondaPackage
	// ReadsLocality is true if the library learns from its launcher which ranks share hardware.
	ReadsLocality bool
	// CanYield is true if the library gives up the CPU when a program polls it with MPI_Test.
	CanYield, CanSpawn bool
	// CanRunTwice is false if MPI_Finalize shuts down the rank's PMI socket for good.
	CanRunTwice bool
	// TakesTopology is true if the library can be handed the node's topology.
	TakesTopology bool
}

// The libraries that some tests single out.
var (
	OpenMPI4 = MPILibrary{Name: "OpenMPI4", compiler: "mpicc.openmpi", ReadsLocality: true, CanSpawn: true,
		CanYield: true, CanRunTwice: true, TakesTopology: true}
	OpenMPI5 = MPILibrary{Name: "OpenMPI5", CondaPackage: "openmpi5", ReadsLocality: true, CanSpawn: true,
		CanYield: true, CanRunTwice: true, TakesTopology: true}
	MPICH4 = MPILibrary{Name: "MPICH4", compiler: "mpicc.mpich"}
	MPICH5 = MPILibrary{Name: "MPICH5", CondaPackage: "mpich5", CanYield: true, CanSpawn: true, CanRunTwice: true,
		TakesTopology: true}
	MVAPICH = MPILibrary{Name: "MVAPICH", CondaPackage: "mvapich", CanSpawn: true, CanRunTwice: true,
		TakesTopology: true}
	IntelMPI = MPILibrary{Name: "IntelMPI", CondaPackage: "intelmpi", CanSpawn: true}
)

// ForEachMPI runs a subtest for each library: Debian's under "make test", and conda-forge's under "make test-mpi".
func ForEachMPI(t *testing.T, test func(*testing.T, MPILibrary)) {
	ForEachMPIThat(t, func(MPILibrary) bool { return true }, test)
}

// ForEachMPIThat leaves out the libraries to which a test does not apply.
func ForEachMPIThat(t *testing.T, applies func(MPILibrary) bool, test func(*testing.T, MPILibrary)) {
	for _, library := range MPILibraries {
		if applies(library) {
			t.Run(library.Name, func(t *testing.T) { test(t, library) })
		}
	}
}

// Compile builds a program of testdata/mpi.
func (l MPILibrary) Compile(t *testing.T, program string) string {
	t.Helper()
	return l.CompileFile(t, "tests/testdata/mpi/"+program+".c")
}

// CompileFile builds any C program against the library. The source is relative to the root of the repository.
func (l MPILibrary) CompileFile(t testing.TB, source string, flags ...string) string {
	t.Helper()
	if l.compiler != "" {
		return Compile(t, l.compiler, source, flags...)
	}
	prefix := l.Prefix(t)
	if l == IntelMPI { // its package has no headers and no compiler, but it shares MPICH's ABI
		flags = append(flags, "-Wl,-rpath,"+prefix+"/lib", "-I"+MPICH5.Prefix(t)+"/include", prefix+"/lib/libmpi.so")
		return Compile(t, "gcc", source, flags...)
	}
	return CompileIn(t, prefix, source, flags...)
}

// A CondaPackage is the name under which scripts/install-mpi installs a library that Debian lacks.
type CondaPackage string

// Prefix returns where the library is installed. GORUN_TEST_NAME can name another installation.
func (p CondaPackage) Prefix(t testing.TB) string {
	t.Helper()
	if _, isTest := t.(*testing.T); isTest && !testsConda && OwnPrefix(string(p)) == "" {
		t.Skipf(`"make test-mpi" runs this test, which needs %s`, p)
	}
	return Prefix(t, string(p))
}
