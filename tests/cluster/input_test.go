//go:build system

package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

func TestBulkInputArrivesWholeAndInOrder(t *testing.T) {
	c := harness.NewCluster(t, "CPUS=2")
	feed := func(input string, program ...string) harness.Result {
		launch := harness.Gorun(t, program...).Flags("-v", "--stdin", "2").Under("sh", "-c", input+` | "$@"`, "sh")
		return c.On("head", launch.Under("salloc", "-Q", "-N3", "-n3")).Run().WantStatus(0)
	}
	const empty = "4294967295 0"
	result := feed("seq 1000000", "cksum")
	want := []string{empty, empty, strings.TrimSpace(c.Shell(t, "head", "seq 1000000 | cksum"))}
	slices.Sort(want)
	result.WantLines(want...)
	if !strings.Contains(result.Stderr, "role=input") || strings.Contains(result.Stderr, "input failed") {
		t.Errorf("want the input to take a step of its own\n%s", result)
	}

	// The rank leaves before an endless input ends, and before an idle one does.
	for _, input := range []string{"yes", "(seq 1000000; sleep 2)"} {
		result = feed(input, "sh", "-c", "head -c 6888896 | wc -c")
		result.WantLines("0", "0", "6888896")
		if strings.Contains(result.Stderr, "cannot read") {
			t.Errorf("want no complaint\n%s", result)
		}
	}
	c.AwaitNothingLeft(t)
}

// BenchmarkInput times standard input to a rank on another node, beside srun.
func BenchmarkInput(b *testing.B) {
	const size = 200_000_000
	c := harness.NewCluster(b, "CPUS=2")
	feed := func(launch *harness.Cmd) *harness.Cmd {
		launch.Under("sh", "-c", fmt.Sprintf(`head -c %d /dev/zero | "$@"`, size), "sh")
		return c.On("head", launch.Under("salloc", "-Q", "-N3", "-n3"))
	}
	count := []string{"sh", "-c", fmt.Sprintf(`n=$(wc -c); test $n = 0 || test $n = %d`, size)}
	var ours, theirs harness.Timings
	for b.Loop() {
		ours.Run(feed(harness.Gorun(b, count...)))
		theirs.Run(feed(harness.Command(b, "srun", count...).Flags("--input=0")))
	}
	b.ReportMetric(size/1e6/ours.Median().Seconds(), "MB/s")
	b.ReportMetric(ours.Median().Seconds()/theirs.Median().Seconds(), "of-srun")
}
