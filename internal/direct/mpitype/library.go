// Package mpitype chooses the plugin by which Slurm serves a program's MPI library, which is the value of srun's --mpi.
// With the wrong one, most libraries run every rank as a world of one, and say nothing.
package mpitype

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gorun/internal/sys/environ"
	"gorun/internal/sys/loader"
)

// A Library is a kind of MPI library, named as in a message. Builds that speak different protocols are different kinds.
type Library string

// The kinds of library.
const (
	// Unknown is for a script or an interpreter, which may load or start anything.
	Unknown Library = "an unknown MPI library, or none"
	None    Library = "no MPI library"

	OpenMPI5 Library = "Open MPI 5 or later"
	// OpenMPI4 stands for older releases too, and for an Open MPI whose release cannot be told.
	OpenMPI4   Library = "Open MPI"
	OpenMPIPMI Library = "Open MPI with Slurm's PMI"
	// MPICH stands for its derivatives too, such as MVAPICH.
	MPICH     Library = "MPICH or a derivative"
	MPICHPMIx Library = "MPICH or a derivative, built for PMIx"
	Intel     Library = "Intel MPI"
	IntelPMI2 Library = "Intel MPI with I_MPI_PMI_LIBRARY set to a libpmi"
	IntelPMIx Library = "Intel MPI with I_MPI_PMI_LIBRARY set to a libpmix"
	Cray      Library = "Cray's PMI"
)

// plugins lists for each kind of library the plugins that serve it, best first, and those that serve only some builds.
var plugins = map[Library]struct{ serve, mayServe []string }{
	OpenMPI5:   {serve: []string{"pmix"}},
	OpenMPI4:   {serve: []string{"pmix"}, mayServe: []string{"pmi2"}},
	OpenMPIPMI: {serve: []string{"pmi2"}, mayServe: []string{"pmix"}},
	MPICH:      {serve: []string{"pmi2"}},
	MPICHPMIx:  {serve: []string{"pmix"}},
	Intel:      {serve: []string{"pmi2"}, mayServe: []string{"pmix"}},
	IntelPMI2:  {serve: []string{"pmi2"}},
	IntelPMIx:  {serve: []string{"pmix"}},
	Cray:       {serve: []string{"cray_shasta"}},
}

// bySoname has the usual owner of a file's name, for a library that only the nodes have, or only a container.
var bySoname = map[string]Library{"libmpi.so.40": OpenMPI4, "libmpi.so.12": MPICH, "libmpich.so.12": MPICH}

// isRuntime knows the libraries of the compilers and the system, none of which brings MPI into a program.
func isRuntime(name string) bool {
	return environ.StartsWith(name, "ld-", "ld64.", "libc.", "libm.", "libmvec.", "libdl.", "librt.", "libpthread.",
		"libutil.", "libgcc_s.", "libstdc++.", "libgfortran.", "libquadmath.", "libgomp.", "libomp.", "libiomp5.",
		"libselinux.")
}

// isMPI knows the file that holds MPI's C functions. The libraries for other languages lead to it.
func isMPI(name string) bool {
	return environ.StartsWith(name, "libmpi.so", "libmpich.so", "libmpi_abi.so")
}

// isCrays knows Cray MPICH, which has a file for each compiler, and the library through which Cray's PMI reads what the
// launcher has left for it. The name of the PMI library itself would not do, since Slurm has a libpmi too.
func isCrays(name string) bool {
	return environ.StartsWith(name, "libpals.so",
		"libmpi_cray", "libmpi_gnu", "libmpi_intel", "libmpi_nvidia", "libmpi_aocc", "libmpi_amd")
}

func holdsAny(text []byte, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(text, []byte(word)) })
}

// linkedTo returns the library of an executable or of a Python module.
func (s *survey) linkedTo(root *loader.Object, at place) Library {
	search := loader.Search{LibraryPath: environ.Get(at.env, "LD_LIBRARY_PATH"), Dir: at.dir, Skip: isRuntime}
	others, isComplete := []*loader.Object{root}, true
	if slices.ContainsFunc(root.Needed, isCrays) {
		return Cray
	}
	for name, library := range search.Libraries(root) {
		switch {
		case isCrays(name):
			return Cray
		case isMPI(name) && library == nil:
			s.doubt = name + " is not on this host"
			return cmp.Or(bySoname[name], Unknown)
		case isMPI(name):
			s.spawns = s.spawns || !s.isQuick && importsSpawn(root)
			return cmp.Or(s.builtInto(library, search, at.env), Unknown)
		case !s.step():
			return Unknown
		case library == nil:
			isComplete = false
		default:
			others = append(others, library)
		}
	}
	if s.isQuick {
		return Unknown
	}
	loads := func(o *loader.Object) bool { return holdsAny(o.Section(".dynstr"), "dlopen\x00") }
	if library := s.builtInto(root, search, at.env); library != "" {
		return library
	} else if !isComplete || slices.ContainsFunc(others, loads) {
		return Unknown
	}
	return None
}

// builtInto returns the library whose code is in a file, or "" if there is none. Names and versions do not tell which
// protocol a build speaks. The libraries that it needs do, and its constants, which survive stripping.
func (s *survey) builtInto(file *loader.Object, search loader.Search, env []string) Library {
	needs := func(prefix string) bool {
		return slices.ContainsFunc(file.Needed, func(name string) bool { return strings.HasPrefix(name, prefix) })
	}
	if needs("libpmi.so") || needs("libpmi2.so") || needs("libpals.so") { // Cray MPICH under MPICH's own name?
		search.Skip = func(name string) bool { return !environ.StartsWith(name, "libpmi.", "libpmi2.", "libpals.") }
		for name := range search.Libraries(file) {
			if isCrays(name) {
				return Cray
			}
		}
	}
	// A Go program holds no MPI library, but may contain these texts, as gorun itself does.
	if s.isQuick || file.Section(".go.buildinfo") != nil {
		return ""
	}
	constants := file.Section(".rodata")
	if holdsAny(constants, "ompi_mpi_init") {
		if _, err := os.Stat(filepath.Join(filepath.Dir(file.Path), "openmpi/mca_pmix_s2.so")); err == nil {
			return OpenMPIPMI
		} else if holdsAny(constants, "orte_") {
			return OpenMPI4
		}
		return OpenMPI5
	}
	client := filepath.Base(environ.Get(env, "I_MPI_PMI_LIBRARY"))
	isIntel := holdsAny(constants, "I_MPI_PMI_LIBRARY")
	switch {
	case !holdsAny(constants, "MPIR_CVAR_"):
		return ""
	case holdsAny(constants, "CRAY MPICH"):
		return Cray
	case isIntel && strings.HasPrefix(client, "libpmix"):
		return IntelPMIx
	case isIntel && strings.HasPrefix(client, "libpmi"):
		return IntelPMI2
	case isIntel:
		return Intel
	case needs("libpmix.so"):
		return MPICHPMIx
	case needs("libpmi") || holdsAny(constants, "PMI_FD"):
		return MPICH
	}
	return Unknown
}

// importsSpawn passes over a program that was compiled with Open MPI's bindings for C++, since their header makes every
// program import the function.
func importsSpawn(executable *loader.Object) bool {
	names := executable.Section(".dynstr")
	return holdsAny(names, "MPI_Comm_spawn", "mpi_comm_spawn") && !holdsAny(names, "3MPI9Intracomm5Spawn")
}
