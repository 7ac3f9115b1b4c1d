//go:build system

// Package peers runs gorun beside the launchers that it stands in for, and compares what they do.
//
//	go test -tags system ./tests/peers -v -run Drawn -launcher srun -setting machine -seed 7 -lines 50
//
// Each launcher's file holds the generator of its lines, and the ways in which gorun is known to differ from it.
package peers

import (
	"flag"
	"testing"
	"time"

	"gorun/tests/internal/harness"
)

var (
	seedFlag     = flag.Uint64("seed", 1, "chooses the lines")
	linesFlag    = flag.Int("lines", 0, "how many lines each launcher must accept in each setting (default: a few)")
	lineFlag     = flag.Int("line", 0, "runs only the line of this number")
	launcherFlag = flag.String("launcher", "", "runs only the launchers whose names begin with this")
	settingFlag  = flag.String("setting", "", `runs only in the "cluster", or only in the emulated "machine"`)
	showFlag     = flag.Bool("show", false, "logs every line, not only those that fail")
	limitFlag    = flag.Duration("limit", time.Minute, "the time after which a launcher counts as hung")
	insideFlag   = flag.Bool("inside", false, "says that this process is in the setting already (set by the test)")
)

func TestMain(m *testing.M) { harness.Main(m) }
