//go:build conda

package mpi

import (
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

// The other tests would pass just as well if their programs loaded Debian's libraries by mistake.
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
