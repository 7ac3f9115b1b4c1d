package lookpath

import (
	"os"
	"path/filepath"
	"sync"
)

// openMPIs has the answers of OpenMPI, by search path.
var openMPIs sync.Map

// OpenMPI returns the ompi_info of the first Open MPI in a search path, with its links resolved, or "". It goes by that
// program since mpirun may be another library's, or gorun.
//
// The path is searched once, so that a job's parameter files and its libpmix come from the same installation.
func OpenMPI(searchPath string) string {
	found, known := openMPIs.Load(searchPath)
	if !known {
		found, _ = openMPIs.LoadOrStore(searchPath, firstInfoProgram(searchPath))
	}
	return found.(string) //nolint:forcetypeassert // the only type that is stored
}

func firstInfoProgram(searchPath string) string {
	for _, dir := range filepath.SplitList(searchPath) {
		program := filepath.Join(dir, "ompi_info")
		if _, err := os.Stat(program); err != nil || !filepath.IsAbs(dir) {
			continue
		}
		if target, err := filepath.EvalSymlinks(program); err == nil {
			return target
		}
	}
	return ""
}
