//go:build system

// Package install tests make install, uninstall and dist, and the installation that they give.
package install

import (
	"testing"

	"gorun/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
