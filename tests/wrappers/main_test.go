// Package wrappers tests what stands between a launcher and the program: gorun exec and env, wrapper scripts,
// profilers and debuggers, and libgorun.so in programs that must not notice it.
package wrappers

import (
	"testing"

	"gorun/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
