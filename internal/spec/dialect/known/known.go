// Package known lists the launchers whose lines gorun reads.
package known

import (
	"gorun/internal/spec/dialect"
	"gorun/internal/spec/dialect/hydra"
	"gorun/internal/spec/dialect/intel"
	"gorun/internal/spec/dialect/mpirun"
	"gorun/internal/spec/dialect/pals"
	"gorun/internal/spec/dialect/srun"
)

// Dialects has a launcher before any whose flags it borrows, since the earlier of two equal claims wins.
// mpirun is last, because its flags also serve on the lines that are gorun's own.
var Dialects = dialect.List{
	pals.Dialect{},
	intel.Dialect{},
	hydra.Dialect{},
	srun.Dialect{},
	mpirun.Dialect{},
}
