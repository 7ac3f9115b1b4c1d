package mpitype

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gorun/internal/sys/environ"
	"gorun/internal/sys/lookpath"
)

// patience is how long Slurm may take over an answer. It is the default of Slurm's own MessageTimeout.
const patience = 10 * time.Second

// ask returns what one of Slurm's commands prints, on either stream: srun lists its plugins on standard error before
// release 22.05.
func ask(env []string, path string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	command := exec.CommandContext(ctx, path, args...)
	command.Env, command.WaitDelay = env, time.Second
	said, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("`%s %s` failed: %w", filepath.Base(path), strings.Join(args, " "), cmp.Or(ctx.Err(), err))
	}
	return string(said), err
}

// installedPlugins returns the names that srun takes for --mpi.
func installedPlugins(r Request) ([]string, error) {
	said, err := ask(r.Environ, r.Srun, "--mpi=list")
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

// sitesDefault returns the value of MpiDefault, or "" if the site has none.
func sitesDefault(r Request) (string, error) {
	path := lookpath.PastGorun("scontrol", filepath.Dir(r.Srun)+":"+environ.Get(r.Environ, "PATH"))
	said, err := ask(r.Environ, cmp.Or(path, "scontrol"), "show", "config")
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(said) {
		if words := strings.Fields(line); len(words) == 3 && words[0] == "MpiDefault" && !isNone(words[2]) {
			return words[2], nil
		}
	}
	return "", nil
}

func isNone(plugin string) bool {
	return slices.Contains([]string{"none", "openmpi", "(null)"}, plugin)
}

// isVersionOf reports whether a plugin is the one of a name, or a version of it, as pmix_v4 is of pmix.
func isVersionOf(plugin, name string) bool {
	return plugin == name || strings.HasPrefix(plugin, name+"_v")
}
