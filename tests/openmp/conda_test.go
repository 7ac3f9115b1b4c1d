//go:build conda

package openmp

import (
	"testing"

	"gorun/tests/internal/harness"
)

// gorun tells that libomp has started by a file that libomp keeps. LLVM does not promise that file, so a new version
// could drop it.
func TestVerifyKnowsTheCurrentLibomp(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	spin := harness.LibompUnderTest(t).Compile(t, "tests/testdata/spin.c", "-pthread")
	for step, want := range map[string]string{"team": "", "widen": "floating"} {
		result, report := harness.Verified(t, cpus, spin, step)
		if report.Kinds() != want || report.BusyThreads() == 0 {
			t.Errorf("%s: want busy threads and the findings %q, got %+v\n%s", step, want, report, result)
		}
	}
}
