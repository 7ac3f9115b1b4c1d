// Package run tests the life of a job whose ranks need no MPI library: their start on this machine and on two hosts,
// their input and output, signals, leases, and what is left when the job has ended.
package run

import (
	"testing"

	"gorun/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
