// Package diagnose tests what gorun tells a user whose job has crashed or hangs: crash reports, call stacks, gorun
// inspect, the summary of a job that timed out, and what a parallel debugger sees.
package diagnose

import (
	"testing"

	"gorun/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
