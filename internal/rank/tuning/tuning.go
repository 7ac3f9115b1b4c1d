// Package tuning spares MPI libraries the time that they spend on hardware which a job's nodes do not have. It only
// rules out what cannot work, so each library ends up with the transport that it would have chosen anyway.
package tuning

import (
	"slices"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/rank/program"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/executable"
)

// openMPIWithoutFabric has the components whose libraries take long to load or to give up: PSM and PSM2 each time the
// processor's clock for 0.1 s, libfabric starts all its providers, and btl/ofi sleeps for a second when it is closed.
//
// Open MPI's own variables would replace the lists in the site's files. Only the rank knows which installation it has
// loaded, so libgorun.so adds these to that one's lists; see /preload/tuning.c, which expects "ofi" first.
var openMPIWithoutFabric = []string{"GORUN_OMPI_MCA_btl=^ofi,usnic", "GORUN_OMPI_MCA_mtl=^ofi,psm,psm2"}

// A Tuner chooses the settings for the programs of one job. It reads each configuration file once.
type Tuner struct {
	absent Absent
	finder *executable.Finder
	// steers says, by path, whether a file has a setting of UCX's that gorun must not disturb.
	steers map[string]bool
}

// New returns a tuner for a job whose nodes all lack this hardware.
func New(absent Absent, finder *executable.Finder) *Tuner {
	return &Tuner{absent: absent, finder: finder, steers: map[string]bool{}}
}

// Preview returns the variables that any of a job's programs would get, going by this host's configuration files.
func Preview(absent Absent, programs []program.Program) []string {
	return lists.Unique(slices.Concat(lists.Map(programs, New(absent, new(executable.Finder)).Variables)...))
}

// Variables returns what to add to the environment of a program's ranks.
func (t *Tuner) Variables(p program.Program) (variables []string) {
	if p.NoMPITuning {
		return nil
	}
	if t.absent&Fabric != 0 && !p.NoPreload {
		for _, variable := range openMPIWithoutFabric {
			if !environ.Has(p.Env, strings.TrimPrefix(environ.Name(variable), "GORUN_")) {
				variables = append(variables, variable)
			}
		}
	}
	if t.absent == Everything && !t.isUCXSteered(p) {
		variables = append(variables, ucxWithoutHooks)
	}
	return variables
}
