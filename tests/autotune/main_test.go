//go:build system

// Package autotune tests gorun autotune, which runs a job many times.
package autotune

import (
	"testing"

	"gorun/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
