package run

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

func TestVerboseTracesEachStepInOrder(t *testing.T) {
	ring := harness.OpenMPI4.Compile(t, "ring")
	for host, cmd := range map[string]*harness.Cmd{
		"":                       harness.Gorun(t, "-v", "-np", "2", "--oversubscribe", ring),
		" host=" + harness.HostB: harness.NewTwoHosts(t).MPI("-v", "-np", "2", "--map-by", "node", ring),
	} {
		result := cmd.Run().WantStatus(0)
		// A rank can reach PMIx before its start has been reported, so these two have no order.
		started := `"rank started"` + host + `.* rank=1 pid=\d+ cpus=\d`
		called := `"PMIx call"` + host + ` call=init world_rank=1`
		for _, running := range []string{started, called} {
			rest := result.Stderr
			for _, step := range []string{
				`"discovering the node"` + host, `"node discovered"` + host, `planned ranks=2`,
				`"node prepared"` + host, running, `"rank ended"` + host + `.* rank=1 status=0`,
				`"node cleaned up"` + host,
			} {
				found := regexp.MustCompile(`(?m)^gorun: time=\d\d:\d\d:\d\d\.\d{3} msg=` + step).FindStringIndex(rest)
				if found == nil {
					t.Fatalf("no %s after the earlier steps\n%s", step, result)
				}
				rest = rest[found[1]:]
			}
		}
		if strings.Contains(result.Stdout, "msg=") {
			t.Errorf("the trace is in the ranks' output\n%s", result)
		}
	}
}

func TestVerboseTracesAnExternalRank(t *testing.T) {
	for _, args := range [][]string{{"exec", "-v", "true"}, {"env", "--verbose"}} {
		result := harness.Gorun(t, args...).Run().WantStatus(0)
		if !strings.Contains(result.Stderr, "msg=planned ranks=1") || strings.Contains(result.Stdout, "msg=") {
			t.Errorf("the trace is not on standard error alone\n%s", result)
		}
	}
}

func TestVerboseDoesNotTraceAFailedServerAsStarted(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "libpmix.so.2"), []byte("no library"), 0o644); err != nil {
		t.Fatal(err)
	}
	result := harness.Gorun(t, "-v", "-np", "1", "true").Env("LD_LIBRARY_PATH=" + dir).Run().WantStatus(125).
		WantStderr("cannot load libpmix")
	if strings.Contains(result.Stderr, "server started") || !strings.Contains(result.Stderr, `msg="agent failed"`) {
		t.Errorf("the trace does not show the failure\n%s", result)
	}
}
