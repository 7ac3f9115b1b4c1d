package run

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

func TestTheNodeListMayBeLongerThanAnArgument(t *testing.T) {
	const nodes = 700
	report := harness.RunOnStandIns(harness.Gorun(t, "app"), strings.Repeat("n", 200), nodes, 2)
	if report.Nodes != nodes || report.Ranks != 2*nodes {
		t.Errorf("got %+v", report)
	}
}

func TestOutputFilesMayOutnumberTheDescriptorsThatStayOpen(t *testing.T) {
	const ranks = 40 // with 512 descriptors, 32 of their 80 files stay open
	dir := t.TempDir()
	harness.Gorun(t, "-np", fmt.Sprint(ranks), "--oversubscribe", "--output-filename", dir,
		"sh", "-c", `echo a$GORUN_RANK; echo b$GORUN_RANK >&2; sleep 0.1; echo c; echo d >&2`).
		Under("prlimit", "--nofile=512:512").Run().WantStatus(0)
	for rank := range ranks {
		for stream, format := range map[string]string{"stdout": "a%d\nc\n", "stderr": "b%d\nd\n"} {
			got, err := os.ReadFile(fmt.Sprintf("%s/1/rank.%02d/%s", dir, rank, stream))
			if want := fmt.Sprintf(format, rank); string(got) != want {
				t.Errorf("rank %d's %s has %q, want %q: %v", rank, stream, got, want, err)
			}
		}
	}
}
