//go:build system

package system

import (
	"regexp"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

// Ranks 0 and 1 have the cores 2 to 5 of the first socket. Ranks 2 and 3 wait on the second, and must keep theirs.
func TestThreadsBorrowOnePlaceEachWithinTheirSocket(t *testing.T) {
	borrow := harness.OpenMPI4.CompileFile(t, "tests/testdata/mpi/borrow.c", "-fopenmp")
	// Either thread of a place may be the one that moves, unless it is the main thread.
	allowed := regexp.MustCompile(`^thread ([02] on 4,16|2 on 2,14|[13] on 5,17|[13] on 3,15)$`)
	server.run(t, func(t *testing.T) {
		result := gorun(t, "--lend --verify -np 4 --cpu-set 2-9", borrow).Then("1", "3").Run().
			WantStatus(0).WantMessages(1).WantStderr("verify: ok", "; rank 1 borrowed cores")
		for line := range strings.SplitSeq(result.Stdout, "\n") {
			if strings.HasPrefix(line, "thread") && !allowed.MatchString(line) {
				t.Errorf("%s\n%s", line, result)
			}
		}
		if !strings.Contains(result.Stdout, "reached 8 CPUs") {
			t.Errorf("want threads on both of the neighbour's cores\n%s", result)
		}
	})
}
