package launcher_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gorun/launcher"
	"gorun/placement"
)

func TestObserversReportEvenOnAJobThatFails(t *testing.T) {
	cluster, job := shellJob(t, 2, "exit 3")
	var verdict, figures, page bytes.Buffer
	job.VerifyReport = &verdict
	job.Summary = func(summary launcher.Summary) {
		if err := errors.Join(summary.WriteJSON(&figures), summary.WriteText(&page, false)); err != nil {
			t.Error(err)
		}
	}
	wantStatus(t, cluster.Run(t.Context(), job), 3)
	for name, text := range map[string]*bytes.Buffer{"verify": &verdict, "summary": &figures} {
		var report struct{ Ranks []any }
		if err := json.Unmarshal(text.Bytes(), &report); err != nil || len(report.Ranks) != 2 {
			t.Errorf("the %s report has %d ranks (%v): %s", name, len(report.Ranks), err, text)
		}
	}
	if !strings.Contains(page.String(), "2 ranks") {
		t.Errorf("the summary's page is %q", &page)
	}
}

func TestAReportThatCannotBeWrittenFailsTheJob(t *testing.T) {
	cluster, job := shellJob(t, 1, "true")
	job.VerifyReport = writerFunc(func([]byte) (int, error) { return 0, syscall.ENOSPC })
	if err := cluster.Run(t.Context(), job); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
}

func TestLabelsMarkTheStreamsButNotTheirCopies(t *testing.T) {
	cluster, job := shellJob(t, 1, "echo hello")
	var output bytes.Buffer
	job.Stdout, job.OutputDir = &output, t.TempDir()
	job.Label = func(rank placement.RankID, _ bool) string { return fmt.Sprintf("%d> ", rank) }
	if err := cluster.Run(t.Context(), job); err != nil {
		t.Fatal(err)
	}
	kept, err := os.ReadFile(filepath.Join(job.OutputDir, "1/rank.0/stdout"))
	if output.String() != "0> hello\n" || string(kept) != "hello\n" {
		t.Errorf("got %q, and the copy %q (%v)", &output, kept, err)
	}
}

func TestALeaseKeepsAnotherJobOffItsCores(t *testing.T) {
	t.Setenv("XDG_RUNTIME_DIR", t.TempDir())
	for i, want := range []bool{true, false} {
		cluster, _ := shellJob(t, 1, "")
		plan, err := placement.Map(placement.Request{Nodes: cluster.Nodes(), Apps: []placement.App{{Ranks: 1}}})
		if err != nil {
			t.Fatal(err)
		}
		granted, err := cluster.Lease(t.Context(), plan)
		if others := len(cluster.Nodes()[0].Leases); err != nil || granted != want || others != i {
			t.Errorf("job %d: granted is %v, beside %d other leases: %v", i, granted, others, err)
		}
	}
}
