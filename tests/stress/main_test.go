//go:build system

// Package stress tests jobs of hundreds of ranks on this machine.
package stress

import (
	"testing"

	"gorun/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
