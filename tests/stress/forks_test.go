//go:build system

package stress

import (
	"testing"

	"gorun/tests/internal/harness"
)

// libpmix would crash if it opened its own descriptors only after gorun had opened a thousand for the ranks.
func TestPMIxClientsThatConnectAfterManyForks(t *testing.T) {
	const script = `[ $((GORUN_RANK + 1)) = $GORUN_SIZE ] && : >"$TMPDIR/all"
		until [ -e "$TMPDIR/all" ]; do sleep 0.5; done; exec "$0"`
	for _, ranks := range []string{"280", "400"} {
		harness.Gorun(t, "-np", ranks, "--oversubscribe", "sh", "-c", script, harness.Fence(t)).Run().WantStatus(0)
	}
}
