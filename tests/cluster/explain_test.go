//go:build system

package cluster

import (
	"regexp"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

func TestJobsExplainThemselvesAcrossNodes(t *testing.T) {
	testenv.Need(t, "eu-stack")
	hang := harness.Compile(t, "mpicc.openmpi", "tests/testdata/hang/hang.c", "-g")
	tree := regexp.MustCompile(`main  hang.c:16,17 +ranks 0-2\n *├─ MPI_Allreduce +ranks 0,2\n` +
		` *└─ read_input  hang.c:7 +rank 1 on n2, pid \d+   <- only this rank\n`)
	forEachTransport(t, func(t *testing.T, via transport) {
		job := via.gorun(t, "-np", "3", "--map-by", "node", "--get-stack-traces", "--grace", "20", "--summary", hang).
			Start()
		job.AwaitStdout("ready", 3)
		inspect := harness.Gorun(t, "inspect", "--stacks").Under("sh", "-c", `exec "$@" $(cat /run/gorun.pid)`, "sh")
		seen := via.On("head", inspect).Run().WantStatus(0)
		if at := tree.FindStringIndex(seen.Stdout); at == nil || at[0] != 0 {
			t.Errorf("want the tree, and no table, since head has no rank\n%s", seen)
		}
		if via.slurm {
			via.Shell(t, "head", "scancel --me")
		} else {
			via.signal(t, "TERM")
		}
		if result := job.Wait().WantStderr("summary: 3 ranks on 3 nodes"); !tree.MatchString(result.Stderr) {
			t.Errorf("want %s\n%s", tree, result)
		}
		via.AwaitNothingLeft(t)
	})
}
