package harness

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Summary holds the fields of the JSON of --summary-report that the manual promises.
type Summary struct {
	Version int
	Seconds float64
	Ranks   []struct {
		Rank       int
		Host, CPUs string
		Status     *int
		Busy       float64
		Seconds    float64
		CPUSeconds float64 `json:"cpu_seconds"`
		PeakMemory int64   `json:"peak_memory_bytes"`
		// MPI, OpenMP and Work are nil if unknown.
		MPI, OpenMP, Work *float64
	}
	Findings []struct{ Kind, Ranks, Message, Remedy string }
}

// Summarized adds --summary-report to a run of gorun, and returns a function that reads the report once the run has
// ended.
func Summarized(t testing.TB, cmd *Cmd) (read func() Summary) {
	path := filepath.Join(t.TempDir(), "summary.json")
	cmd.Flags("--summary-report", path)
	return func() (summary Summary) {
		t.Helper()
		text, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(text, &summary)
		}
		if err != nil || summary.Version != 1 {
			t.Fatalf("not a summary of version 1: %v\n%s", err, text)
		}
		return summary
	}
}

// Found lists the kind and the ranks of each finding, as in "idle-cores:0-1 imbalance:1".
func (s Summary) Found() string {
	var found []string
	for _, finding := range s.Findings {
		found = append(found, finding.Kind+":"+finding.Ranks)
	}
	return strings.Join(found, " ")
}
