package wrapper

import (
	"fmt"
	"strings"

	"gorun/internal/sys/environ"
	"gorun/placement/cpuset"
)

// These variables carry a rank's placement to all that the rank starts. preload/preload.h names them too.
const (
	// placementVariable holds the rank's mask.
	placementVariable = "GORUN_PLACEMENT"
	// plannedPrefix followed by the name of an OpenMP variable holds the value that the rank started with. There are no
	// such variables if gorun leaves OpenMP alone.
	plannedPrefix = placementVariable + "_"
)

// remember adds variables that record the mask and the OpenMP settings that the rank starts with, and which of those
// settings gorun chose and the user did not.
func remember(env []string, rank Target) []string {
	env = environ.WithoutPrefixes(env, placementVariable, environ.OwnPrefix, profiledVariable, wrappedVariable)
	env = append(env, placementVariable+"="+rank.Mask.String())
	if rank.OpenMP.NumThreads == "" {
		return env
	}
	chosen := func(name string) bool { return environ.Has(rank.Users, name) }
	isOwn := map[string]bool{
		environ.NumThreads: !chosen(environ.NumThreads),
		environ.Places:     true,
		environ.ProcBind:   !chosen(environ.ProcBind) && !chosen(environ.Places),
	}
	for _, name := range placingVariables {
		if value, set := environ.Lookup(env, name); set {
			env = append(env, plannedPrefix+name+"="+value)
			if isOwn[name] {
				env = append(env, environ.OwnPrefix+name+"=")
			}
		}
	}
	return env
}

// Placed reports whether env is that of a rank that gorun has placed, or of something it started.
func Placed(env []string) bool { return environ.Get(env, placementVariable) != "" }

// Restore takes a [Placed] environment, and returns it with the rank's OpenMP settings back in force, and the rank's
// mask. If likwid has since been asked to pin the threads, it removes the places instead, and returns likwid's CPUs if
// they are within the mask.
func Restore(env []string) (restored []string, mask cpuset.CPUs, err error) {
	text := environ.Get(env, placementVariable)
	if mask, err = cpuset.Parse[cpuset.CPU](text); err != nil {
		return nil, mask, fmt.Errorf("%s=%.60q was not written by this version of gorun", placementVariable, text)
	}
	env = keepMarkersInMask(env)
	pinned, pinning := likwidPinned(env)
	if pinning && pinned.Within(mask) {
		mask = pinned
	}
	if !environ.Has(env, plannedPrefix+environ.NumThreads) {
		return env, mask, nil
	}
	if pinning {
		return environ.Unset(env, bindingVariables...), mask, nil
	}
	for _, variable := range environ.Unset(env, placingVariables...) {
		if planned, isPlanned := strings.CutPrefix(variable, plannedPrefix); isPlanned {
			restored = append(restored, planned)
		} else if strings.HasPrefix(variable, environ.OwnPrefix) {
			variable = environ.Name(variable) + "="
		}
		restored = append(restored, variable)
	}
	return restored, mask, nil
}
