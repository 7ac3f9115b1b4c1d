package pmi

import (
	"bytes"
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
	"gorun/internal/sys/executable"
	"gorun/internal/sys/loader"
)

// A sharedTopology is the node as MPI libraries would discover it, so that one discovery serves all ranks.
// It is made on first use. Its functions return "" if the ranks have to do without.
type sharedTopology struct {
	xml, file func() string
	close     func()
	early     sync.WaitGroup // of anticipate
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

// anticipate begins the discovery if the programs are going to use it, so that it runs while libpmix starts.
func (t *sharedTopology) anticipate(finder *executable.Finder, programs []program.Program) {
	t.early.Go(func() {
		if !canShareTopology(programs) {
			return
		}
		for p, file := range program.Executables(finder, programs...) {
			if usesOpenMPI(file) || asksForTopologyFile(p, file) {
				t.xml()
				return
			}
		}
	})
}

// canShareTopology is false where the user steers the discovery.
func canShareTopology(programs []program.Program) bool {
	steers := func(variable string) bool {
		return environ.StartsWith(variable, "HWLOC_", "OMPI_MCA_hwloc_base_topo_file=")
	}
	return !slices.ContainsFunc(programs, func(p program.Program) bool {
		return slices.ContainsFunc(slices.Concat(p.Env, p.Wrap, p.Args), steers) // as in `env HWLOC_X=1 app`
	})
}

// topologyFile is for MPICH, which asks when it needs it. A lone rank behind another command may be in a container
// with a /dev/shm of its own, where the file would only draw a complaint.
func (n *Namespace) topologyFile(programs []program.Program) func() string {
	isWrapped := func(p program.Program) bool {
		path, _ := n.server.config.Finder.Find(p.Args[0], p.Env, p.Dir) // the rank's start reports a missing program
		return len(p.Wrap) > 0 || len(n.server.config.Finder.Read(path).MPILibraries()) == 0
	}
	if !canShareTopology(programs) || len(n.localRanks) == 1 && slices.ContainsFunc(programs, isWrapped) {
		return nil
	}
	return n.server.topology.file
}

// topologyXML is for Open MPI, which looks only at what was registered before it started.
// So that other programs do not wait for a discovery, it goes by what the executables are linked to.
func (n *Namespace) topologyXML(programs []program.Program) string {
	n.server.topology.early.Wait() // a rank that was forked meanwhile could inherit one of libhwloc's open files
	if len(n.localRanks) == 0 || !canShareTopology(programs) {
		return ""
	}
	for _, file := range program.Executables(n.server.config.Finder, programs...) {
		if usesOpenMPI(file) {
			return n.server.topology.xml()
		}
	}
	return ""
}

// usesOpenMPI knows the library for C and those for Fortran, such as libmpi_mpifh.so.40.
func usesOpenMPI(file executable.File) bool {
	return slices.ContainsFunc(file.MPILibraries(), func(name string) bool { return strings.HasSuffix(name, ".so.40") })
}

// asksForTopologyFile recognises MPICH 4.1 or later, and what is derived from it, by a function of that version. The
// library's name would not do, since Intel MPI, which never asks, has the same. A wrong answer costs only time.
func asksForTopologyFile(p program.Program, file executable.File) bool {
	search := loader.Search{
		LibraryPath: environ.Get(p.Env, "LD_LIBRARY_PATH"), Dir: p.Dir,
		Skip: func(name string) bool { return !executable.IsMPILibrary(name) },
	}
	for _, library := range search.Libraries(file.ELF) {
		if library != nil && bytes.Contains(library.Section(".dynstr"), []byte("MPIX_Stream_create\x00")) {
			return true
		}
	}
	return false
}
