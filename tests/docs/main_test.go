// Package docs tests the manual: its commands print what the pages show, its links lead somewhere, and its tables of
// flags and packages are true.
package docs

import (
	"testing"

	"gorun/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
