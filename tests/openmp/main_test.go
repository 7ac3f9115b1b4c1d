// Package openmp tests where the threads and children of an OpenMP program run, with and without libgorun.so. It uses
// Debian's runtimes, or with the build tag conda the libomp, MKL and glibc of conda-forge.
package openmp

import (
	"testing"

	"gorun/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
