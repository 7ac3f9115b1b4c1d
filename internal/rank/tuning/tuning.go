// Package tuning spares MPI libraries the time that they spend on hardware which a job's nodes do not have. It only
// rules out what cannot work, so each library ends up with the transport that it would have chosen anyway.
//
// The libraries' own variables would overrule the site's files, and would follow a nested srun to other nodes. So each
// has a prefix, and libgorun.so applies it inside the rank, where those files are known. See /preload/tuning.c.
package tuning

import (
	"os"
	"slices"

	"gorun/internal/rank/program"
	"gorun/internal/sys/environ"
)

const prefix, hostVariable = "GORUN_", "GORUN_TUNED_HOST"

// settings has each variable, and what must be absent for it to be harmless.
var settings = []struct {
	variable string
	without  Absent
}{
	// btl/ofi sleeps for a second when it is closed, and libfabric starts all its providers for either of these.
	{"OMPI_MCA_btl=^ofi,usnic", Fabric},
	// The two PSM libraries each time the processor's clock for 0.1 s when they are loaded.
	{"OMPI_MCA_mtl=^ofi,psm,psm2", Fabric},
	// UCX patches mmap and seven other functions of libc, and waits for up to 50 ms after each. That only serves to
	// tell its caches when registered memory or a GPU's memory goes away.
	{"UCX_MEM_EVENTS=no", Everything},
}

// Variables returns what the ranks of any of these programs get, in a job whose nodes all lack this hardware.
func (a Absent) Variables(programs ...program.Program) (variables []string) {
	for _, s := range settings {
		isLeftToUs := func(p program.Program) bool {
			return !p.NoMPITuning && !p.NoPreload && !environ.Has(p.Env, environ.Name(s.variable))
		}
		if a&s.without == s.without && slices.ContainsFunc(programs, isLeftToUs) {
			variables = append(variables, prefix+s.variable)
		}
	}
	return variables
}

// Apply returns an environment with these variables, which then hold on this host only.
func Apply(env, variables []string) []string {
	if len(variables) == 0 {
		return env
	}
	host, _ := os.Hostname() // without one, nothing is tuned
	return environ.Set(env, append(slices.Clip(variables), hostVariable+"="+host)...)
}
