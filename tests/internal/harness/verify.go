package harness

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// VerifyReport holds the fields of the JSON of --verify-report and inspect that the manual promises.
type VerifyReport struct {
	Version  int
	Verdict  string
	Findings []struct {
		Kind, Severity, Program, Cause, Remedy string
		Rank                                   int
	}
	Ranks []struct {
		Rank          int
		CPUs, Verdict string
		Threads       []struct{ Busy bool }
	}
}

// ParseVerifyReport ends the test unless the text is a report of version 1.
func ParseVerifyReport(t *testing.T, text string) (report VerifyReport) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &report); err != nil || report.Version != 1 {
		t.Fatalf("not a report of version 1: %v\n%s", err, text)
	}
	return report
}

// Kinds lists the kinds of the findings, as in "crowded unused-cores".
func (r VerifyReport) Kinds() string {
	var kinds []string
	for _, finding := range r.Findings {
		kinds = append(kinds, finding.Kind)
	}
	return strings.Join(kinds, " ")
}

// BusyThreads counts the busy threads of all ranks.
func (r VerifyReport) BusyThreads() (count int) {
	for _, rank := range r.Ranks {
		for _, thread := range rank.Threads {
			if thread.Busy {
				count++
			}
		}
	}
	return count
}

// Spinner builds testdata/spin.c, which keeps threads busy in the ways that its arguments name.
func Spinner(t *testing.T, compiler string, flags ...string) string {
	t.Helper()
	return Compile(t, compiler, "tests/testdata/spin.c", append(flags, "-pthread")...)
}

// Verified runs one rank with --verify-report, within two hwthreads of this machine.
func Verified(t *testing.T, cpus OpenMPRank, args ...string) (Result, VerifyReport) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "report.json")
	flags := []string{"--verify-report", path, "--use-hwthread-cpus", "--cpu-set", "os:" + cpus.Both(), "-np", "1"}
	result := Gorun(t, append(flags, args...)...).Run()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatalf("%v\n%s", err, result)
	}
	return result, ParseVerifyReport(t, string(text))
}

// WantExplained fails the test unless each finding names a program, and has a cause and a remedy that gorun also
// printed.
func (r VerifyReport) WantExplained(t *testing.T, result Result) {
	t.Helper()
	for _, finding := range r.Findings {
		if finding.Program == "" || finding.Cause == "" || finding.Remedy == "" {
			t.Errorf("incomplete: %+v", finding)
		}
		result.WantStderr(finding.Cause, finding.Remedy)
	}
}
