package pmi

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"gorun/internal/node/hwloc"
	"gorun/internal/rank/program"
	"gorun/internal/sys/cenv"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/loader"
	"gorun/internal/sys/process"
)

// A sharedTopology is the node as MPI libraries would discover it, so that one discovery serves all ranks.
// It is made on first use. Its functions return "" if the ranks have to do without.
type sharedTopology struct {
	xml, file func() string
	close     func()
}

// newSharedTopology keeps the file out of TMPDIR, whose path may hold what PMI cannot carry, such as a blank.
func newSharedTopology(dir *segmentDir) *sharedTopology {
	// Changing the C environment later, for the discovery, could crash a call into libpmix that is reading it.
	t := &sharedTopology{close: sync.OnceFunc(cenv.Isolate())}
	t.xml = sync.OnceValue(func() string {
		xml, err := hwloc.Export()
		if err != nil {
			slog.Debug("each rank discovers the node for itself", "reason", err)
		}
		return xml
	})
	t.file = sync.OnceValue(func() string {
		path := filepath.Join(dir.path, "topology.xml")
		if dir.path == "" || t.xml() == "" || os.WriteFile(path, []byte(t.xml()), 0o600) != nil {
			return ""
		}
		return path
	})
	return t
}

// canShareTopology is false for a lone rank, which would gain nothing, and where the user steers the discovery.
func (n *Namespace) canShareTopology(programs []program.Program) bool {
	steers := func(variable string) bool {
		return environ.StartsWith(variable, "HWLOC_", "OMPI_MCA_hwloc_base_topo_file=")
	}
	isSteered := func(p program.Program) bool {
		return slices.ContainsFunc(p.Env, steers) || slices.ContainsFunc(p.Args, steers) // as in `env HWLOC_X=1 app`
	}
	return len(n.localRanks) > 1 && !slices.ContainsFunc(programs, isSteered)
}

// topologyFile is for MPICH, which asks when it needs it.
func (n *Namespace) topologyFile(programs []program.Program) func() string {
	if !n.canShareTopology(programs) {
		return nil
	}
	return n.server.topology.file
}

// topologyXML is for Open MPI, which looks only at what was registered before it started.
// So that other programs do not wait for a discovery, it goes by what the executables are linked to.
func (n *Namespace) topologyXML(programs []program.Program) string {
	if !n.canShareTopology(programs) || !slices.ContainsFunc(program.ByRole(programs...), namesOpenMPIProgram) {
		return ""
	}
	return n.server.topology.xml()
}

func namesOpenMPIProgram(p program.Program) bool {
	return slices.ContainsFunc(p.Args[:min(len(p.Args), mostWords)], func(word string) bool {
		path, err := process.Find(word, p.Env, p.Dir)
		if err != nil {
			return false
		}
		file := loader.Open(path)
		return file != nil && slices.ContainsFunc(file.Needed, isOpenMPILibrary)
	})
}

// isOpenMPILibrary knows the library for C and those for Fortran, such as libmpi_mpifh.so.40.
func isOpenMPILibrary(name string) bool {
	return strings.HasPrefix(name, "libmpi") && strings.HasSuffix(name, ".so.40")
}
