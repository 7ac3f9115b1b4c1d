// Package plan tests what gorun decides before any rank starts: how it reads flags, job files and site defaults, where
// it places ranks on described machines, how it draws a plan, and what it refuses.
package plan

import (
	"testing"

	"gorun/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
