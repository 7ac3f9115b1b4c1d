package harness

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// PrefixVariable returns the variable in which the user can name an installation of a library, such as
// GORUN_TEST_OPENMPI5 for "openmpi5".
func PrefixVariable(library string) string { return "GORUN_TEST_" + strings.ToUpper(library) }

// OwnPrefix returns the value of a library's PrefixVariable.
func OwnPrefix(library string) string { return os.Getenv(PrefixVariable(library)) }

// Prefix returns a library's OwnPrefix, or else where scripts/install-mpi has put it.
func Prefix(t testing.TB, library string) string {
	t.Helper()
	if own := OwnPrefix(library); own != "" {
		return own
	}
	// The libraries know their own prefix by a path without links.
	prefix, err := filepath.EvalSymlinks(Path("build/mpi/" + library))
	if err != nil {
		t.Fatalf("run scripts/install-mpi: %v", err)
	}
	return prefix
}

// CompileIn is Compile with the mpicc that is installed under a prefix.
func CompileIn(t testing.TB, prefix, source string, flags ...string) string {
	t.Helper()
	t.Setenv("OMPI_CC", "gcc") // the compiler that built the library may not be here
	t.Setenv("MPICH_CC", "gcc")
	return Compile(t, prefix+"/bin/mpicc", source, append(flags, "-Wl,-rpath,"+prefix+"/lib")...)
}
