//go:build system

package cluster

import (
	"runtime"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

func TestRanksLendUnderEitherStart(t *testing.T) {
	if runtime.NumCPU() < 2 {
		testenv.Missing(t, "two CPUs")
	}
	c := harness.NewCluster(t, "CPUS=2")
	const rank = ` sh -c 'echo >>$GORUN_LEND_FILE.seen && echo $GORUN_LEND_FILE >>files && ` +
		`echo $(hostname) $GORUN_LEND_SEAT $OMP_NUM_THREADS $GORUN_MODULES'`
	const leftovers = `; for f in $(cat files); do test ! -e $f.seen || echo left $f; done; sort -u files | wc -l`
	for _, line := range []string{"srun -n4", always + "-np 4", "-np 4"} {
		inJob(t, c, twoNodes, "$gorun --lend "+line+rank+leftovers).Run().WantStatus(0).
			WantLines("2", "n1 0 2 lend", "n1 1 2 lend", "n2 0 2 lend", "n2 1 2 lend")
	}
	c.AwaitNothingLeft(t)
}
