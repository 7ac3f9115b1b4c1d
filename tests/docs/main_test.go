// Package docs tests the manual: its commands print what the pages show, its links lead somewhere, and its table of
// flags is current.
package docs

import (
	"testing"

	"gorun/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
