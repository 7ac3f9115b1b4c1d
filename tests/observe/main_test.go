//go:build system

// Package observe tests --verify and --summary, which need programs that keep CPUs busy for seconds.
package observe

import (
	"testing"

	"gorun/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
