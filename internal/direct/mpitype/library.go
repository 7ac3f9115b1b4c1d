// Package mpitype chooses the plugin by which Slurm serves a program's MPI library, which is the value of srun's --mpi.
package mpitype

import (
	"debug/elf"
	"slices"
	"strings"

	"gorun/internal/rank/program"
	"gorun/internal/sys/process"
)

// A Library is a kind of MPI library, named as in a message.
type Library string

// The kinds of library.
const (
	Unknown Library = "an unknown MPI library, or none"
	None    Library = "no MPI library"
	OpenMPI Library = "Open MPI"
	MPICH   Library = "MPICH"
	Cray    Library = "Cray MPICH"
)

// Of says which MPI library some programs use.
func Of(programs []program.Program) Library {
	found := None
	for _, p := range program.ByRole(programs...) {
		for _, word := range p.Args[:min(len(p.Args), 32)] {
			path, err := process.Find(word, p.Env, p.Dir)
			if err != nil {
				continue
			}
			file, err := elf.Open(path)
			if err != nil {
				found = Unknown
				continue
			}
			needed, _ := file.ImportedLibraries()
			file.Close()
			for _, name := range needed {
				switch {
				case strings.HasPrefix(name, "libmpi_gnu") || strings.HasPrefix(name, "libmpi_cray"):
					return Cray
				case strings.HasPrefix(name, "libmpi") && strings.HasSuffix(name, ".so.40"):
					return OpenMPI
				case strings.HasPrefix(name, "libmpi"):
					return MPICH
				}
			}
		}
	}
	return found
}

// NeedsCray reports whether a program needs Cray's PMI.
func NeedsCray(programs []program.Program) bool { return Of(programs) == Cray }

// A Request describes a direct launch whose line has no --mpi.
type Request struct {
	Programs []program.Program
	// Srun is the path of srun, and Environ the environment that it will get.
	Srun    string
	Environ []string
	// SitesDefaultWins says that the line is srun's own.
	SitesDefaultWins bool
	// Launcher is the dialect of the mpirun or mpiexec that the line names, or "".
	Launcher string
}

// A Choice says how to start srun so that the ranks form one world.
type Choice struct {
	// Type is the value for --mpi, or "" to give none.
	Type string
	// Env holds variables, as NAME=VALUE, to set in the environment of srun and of every rank.
	Env []string
	// Sure is false if gorun's own start is the safer one.
	Sure bool
	// Why is for -v.
	Why     string
	Warning string
}

// Choose returns the plugin for a launch.
func Choose(r Request) (Choice, error) {
	library := Of(r.Programs)
	plugin := map[Library]string{OpenMPI: "pmix", MPICH: "pmi2", Cray: "cray_shasta"}[library]
	sure := !slices.Contains([]Library{Unknown}, library)
	return Choice{Type: plugin, Sure: sure, Why: "the program uses " + string(library)}, nil
}
