//go:build system

package system

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

func TestARankKilledForMemoryIsReportedAsThat(t *testing.T) {
	program := harness.Compile(t, "gcc", "tests/testdata/crash/crash.c", "-O0", "-pthread")
	splitSocket.run(t, func(t *testing.T) {
		// The kernel charges a file's cache to the cgroup that first reads the file. While the limited cgroup has such
		// pages, the kernel drops and rereads them instead of killing the rank, which takes minutes here. So the files
		// are first read outside that cgroup.
		harness.Command(t, "sh", "-c", `cat "$@" >/dev/null`, "sh", harness.Binary(t), program).Run().WantStatus(0)
		harness.Gorun(t, "-np", "1", "sh", "-c", `"$0" none; exit $?`, program).Run().WantStatus(0)
		limited := func(args ...string) harness.Result {
			return inCgroup(t, harness.Gorun(t, args...).Flags("-np", "1"), "memory.max", "64M").Run().WantStatus(137)
		}
		for _, command := range [][]string{{program, "leak"}, {"sh", "-c", `"$0" leak; exit $?`, program}} {
			result := limited(command...).WantMessages(1).WantStderr("out of memory: the kernel", "is 64 MiB")
			peak := 0
			if match := regexp.MustCompile(`peak was (\d+) MiB`).FindStringSubmatch(result.Stderr); match != nil {
				peak, _ = strconv.Atoi(match[1])
			}
			if peak < 24 || peak > 72 {
				t.Errorf("want a peak near the limit\n%s", result)
			}
		}
		if result := limited("sh", "-c", "kill -KILL $$"); strings.Contains(result.Stderr, "memory") {
			t.Errorf("memory is blamed for another's SIGKILL\n%s", result)
		}
	})
}
