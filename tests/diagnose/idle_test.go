package diagnose

import (
	"testing"

	"gorun/tests/internal/harness"
)

func TestSummaryFindsRanksThatSleepUntilATimeout(t *testing.T) {
	t.Parallel()
	h := harness.NewTwoHosts(t)
	harness.RaiseLimit(t, "a finding", func(seconds string) bool {
		cmd := h.GorunOn(harness.HostA+","+harness.HostB, "--timeout", seconds+".8", "sleep", "1000")
		readSummary := harness.Summarized(t, cmd)
		result := cmd.Run().WantStatus(124).WantStderr("2 ranks on 2 nodes", "timed out")
		summary := readSummary()
		if summary.Found() != "idle-cores:0-1" {
			return false
		}
		result.WantStderr("idle-cores: the CPUs of ranks 0-1 were")
		for i, want := range []string{harness.HostA + " " + h.CPUs.First, harness.HostB + " " + h.CPUs.Second} {
			// The kernel's own figure for the peak memory would be the agent's, from before the rank's exec.
			r := summary.Ranks[i]
			if r.Host+" "+r.CPUs != want || *r.Status != 143 || r.Busy > 0.1 || r.PeakMemory > 6<<20 {
				t.Errorf("rank %d: %+v", i, r)
			}
		}
		return true
	})
}
