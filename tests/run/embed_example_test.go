package run

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

func TestTheEmbeddingExampleReportsTheKernelsMaskAndTheRanksStatus(t *testing.T) {
	embed := filepath.Join(t.TempDir(), "embed")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", embed, harness.Path("examples/embed"))
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	const script = "grep Cpus_allowed_list /proc/self/status | cut -f2; exit 3"
	result := harness.Command(t, embed, "-np", "1", "sh", "-c", script).Run().WantStatus(3)
	want := "rank 0 ran on CPUs " + strings.TrimSpace(result.Stdout) + " and exited with 3\n"
	if !strings.HasPrefix(result.Stderr, want) {
		t.Errorf("want %q\n%s", want, result)
	}
}
