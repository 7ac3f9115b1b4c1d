//go:build system

package cluster

import (
	"testing"

	"gorun/tests/internal/harness"
)

func TestAutotuneTriesLayoutsOfAllNodes(t *testing.T) {
	stencil := harness.Compile(t, "mpicc.openmpi", "examples/stencil.c", "-fopenmp")
	forEachTransport(t, func(t *testing.T, via transport) {
		const script = `"$0" 64 2 >/dev/null && echo "cost $((100 / OMP_NUM_THREADS))"`
		cmd := harness.Gorun(t, "--metric", `cost (\d+)`, "--json", "--runs-dir", t.TempDir(),
			"sh", "-c", script, stencil)
		if via.slurm {
			cmd.Flags("autotune").Under("salloc", "-Q", "-N3", "-n6")
		} else {
			cmd.Flags("autotune", "-H", "n[1-3]:2")
		}
		result := via.On("head", cmd).Run().WantStatus(0)
		tuning := result.Tuning()
		if tuning.Best.String() != "3x2" || tuning.Layouts[0].String() != "6x1" {
			t.Error(result)
		}
		for _, layout := range tuning.Layouts {
			if layout.Failure != nil {
				t.Errorf("%s: %s", layout, *layout.Failure)
			}
		}
		via.AwaitNothingLeft(t)
	})
}
