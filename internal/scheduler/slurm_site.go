package scheduler

import (
	"os"
	"path/filepath"
	"slices"

	"gorun/internal/sys/environ"
	"gorun/internal/sys/loader"
	"gorun/internal/sys/lookpath"
)

// Srun returns the path of Slurm's srun, and never that of a link to gorun. It returns "" if there is none.
func Srun() string { return lookpath.PastGorun("srun", os.Getenv("PATH")) }

// SrunWorks reports whether the srun at a path, which may be "", could have a cluster to talk to. A site's script may
// well know of one that nothing else shows.
func SrunWorks(srun string, env []string) bool {
	getenv := func(name string) string { return environ.Get(env, name) }
	if srun == "" {
		return false
	}
	return getenv("SLURM_JOB_ID") != "" || SlurmConfigured(getenv, srun) || slurmAuthenticates() || !loader.IsELF(srun)
}

// SlurmConfigured reports whether this machine has a configuration for Slurm in any of the usual places. srun is the
// path of that program, or "". Asking srun itself could take as long as a search of the DNS does.
func SlurmConfigured(getenv func(string) string, srun string) bool {
	if named := getenv("SLURM_CONF"); named != "" {
		return exists(named)
	}
	dirs := []string{"/etc/slurm", "/etc/slurm-llnl", "/run/slurm/conf"}
	if target, err := filepath.EvalSymlinks(srun); err == nil {
		dirs = append(dirs, filepath.Join(target, "../../etc"))
	}
	hasConfiguration := func(dir string) bool { return exists(filepath.Join(dir, "slurm.conf")) }
	return getenv("SLURM_CONF_SERVER") != "" || slices.ContainsFunc(dirs, hasConfiguration)
}

// slurmAuthenticates reports whether one of the daemons runs by which Slurm knows its users. That is the only local
// sign of a cluster whose configuration is in an unusual place, or is found through the DNS.
func slurmAuthenticates() bool {
	return exists("/run/munge/munge.socket.2") || exists("/run/slurm/sack.socket")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
