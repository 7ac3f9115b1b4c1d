//go:build conda

package mpi

import (
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

// With Debian's library in its place, a program would pass the other tests just as well.
func TestMPIAndOpenMPProgramsLoadTheLibraryUnderTest(t *testing.T) {
	programs := map[string]string{
		harness.CurrentLibomp.Prefix(t) + "/lib/libomp.so": harness.LibompUnderTest(t).Probe(t),
	}
	for _, library := range harness.MPILibraries {
		programs[library.Prefix(t)+"/lib/libmpi.so"] = library.Compile(t, "world")
	}
	for library, program := range programs {
		if loaded := harness.Command(t, "ldd", program).Run(); !strings.Contains(loaded.Stdout, library) {
			t.Errorf("want %s\n%s", library, loaded)
		}
	}
}
