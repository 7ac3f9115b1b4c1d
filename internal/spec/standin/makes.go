package standin

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"gorun/internal/sys/loader"
)

var (
	openMPI4 = Make{"mpirun", 4}
	openMPI5 = Make{"mpirun", 5}
	hydra    = Make{Dialect: "hydra"}
	intel    = Make{Dialect: "intel"}
	pals     = Make{Dialect: "pals"}
	srun     = Make{Dialect: "srun"}
)

// bySuffix has the names that say whose launcher is meant, even where it is not installed.
var bySuffix = map[string]Make{".openmpi": openMPI5, ".mpich": hydra, ".hydra": hydra}

// byFiles recognises the usual installations without starting anything, since asking a launcher for its version takes
// longer than all the rest of a launch. It does not recognise a site's script.
func byFiles(path string) Make {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return Make{}
	}
	dir, name := filepath.Split(target)
	beside := func(sibling string) bool {
		_, err := os.Stat(filepath.Join(dir, sibling))
		return err == nil
	}
	switch {
	case name == "orterun":
		return openMPI4
	case beside("hydra_bstrap_proxy") && beside("impi_info"):
		return intel
	case name == "mpiexec.hydra":
		return hydra
	case strings.HasPrefix(name, "mpirun") && beside("ompi_info") && !beside("orted") && loader.IsELF(target):
		return openMPI5
	}
	return Make{}
}

// byVersion recognises a launcher by what it prints for --version.
func byVersion(said string) Make {
	for _, known := range []struct {
		pattern string
		Make
	}{
		{`\(OpenRTE\)|\(Open MPI\) [1-4]\.|IBM Spectrum MPI`, openMPI4},
		{`\(Open MPI\)`, openMPI5},
		{`Intel\(R\) MPI`, intel},
		{`HYDRA build details`, hydra},
		{`(?m)^mpiexec version \d`, pals},
		{`(?m)^slurm(-wlm)? \d`, srun},
	} {
		if regexp.MustCompile(known.pattern).MatchString(said) {
			return known.Make
		}
	}
	return Make{}
}
