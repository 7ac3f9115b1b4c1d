package mpitype

import (
	"errors"
	"slices"
	"strings"

	"gorun/internal/scheduler"
)

func (r Request) slurm() scheduler.Commands {
	return scheduler.Commands{Srun: r.Srun, Environ: r.Environ}
}

// installedPlugins returns the names that srun takes for --mpi.
func installedPlugins(r Request) ([]string, error) {
	said, err := r.slurm().Ask("srun", "--mpi=list")
	if err != nil {
		return nil, err
	}
	_, list, found := strings.Cut(said, "types are...")
	if !found {
		return nil, errors.New("`srun --mpi=list` printed no list")
	}
	// A line is "\tNAME" or "srun: NAME". From 22.05, the versions of pmix follow a colon on a line of their own.
	var names []string
	for line := range strings.Lines(list) {
		names = append(names, strings.Fields(strings.ReplaceAll(line[strings.LastIndex(line, ":")+1:], ",", " "))...)
	}
	slices.Sort(names)
	return names, nil
}

// isNone knows the ways in which Slurm's releases say that there is no plugin.
func isNone(plugin string) bool {
	return slices.Contains([]string{"", "none", "openmpi", "(null)"}, plugin)
}

// isVersionOf reports whether a plugin is the one of a name, or a version of it, as pmix_v4 is of pmix.
func isVersionOf(plugin, name string) bool {
	return plugin == name || strings.HasPrefix(plugin, name+"_v")
}
