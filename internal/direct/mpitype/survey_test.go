package mpitype

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gorun/internal/rank/program"
	"gorun/internal/testutil/testenv"
)

// A site is a directory of programs and libraries. The libraries are imitations, which have only the names, needs and
// constants of real ones. tests/mpi tries the real ones.
type site struct {
	t   *testing.T
	dir string
}

func newSite(t *testing.T) site { return site{t, t.TempDir()} }

func (s site) write(name, text string) string {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		s.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		s.t.Fatal(err)
	}
	return path
}

// link builds a file, which is a library if its name has ".so". It finds the files that it needs by its run path.
func (s site) link(name, source string, needs ...string) {
	s.t.Helper()
	args := []string{"-xc", "-", "-o", s.write(name, ""), "-xnone",
		"-Wl,--no-as-needed,--unresolved-symbols=ignore-all"}
	if strings.Contains(name, ".so") {
		args = append(args, "-shared", "-fPIC", "-Wl,-soname,"+filepath.Base(name))
	} else {
		source += "int main() {}"
	}
	for _, need := range needs {
		args = append(args, filepath.Join(s.dir, need), "-Wl,-rpath,"+filepath.Join(s.dir, filepath.Dir(need)))
	}
	gcc := exec.Command(testenv.Need(s.t, "gcc"), args...)
	gcc.Stdin = strings.NewReader(source)
	if said, err := gcc.CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v\n%s", name, err, said)
	}
}

func constant(text string) string { return "const char text[] = " + strconv.Quote(text) + ";" }

// withPrograms builds the programs mpich, openmpi4, openmpi5 and cray.
func (s site) withPrograms() site {
	for name, library := range map[string][2]string{
		"mpich":    {"libmpi.so.12", "MPIR_CVAR_ PMI_FD"},
		"openmpi4": {"libmpi.so.40", "ompi_mpi_init orte_"},
		"openmpi5": {"libmpi.so.40", "ompi_mpi_init"},
		"cray":     {"libmpi_gnu_123.so.12", ""},
	} {
		s.link(name+".d/"+library[0], constant(library[1]))
		s.link(name, "", name+".d/"+library[0])
	}
	return s
}

func (s site) programs(command string, env ...string) []program.Program {
	return []program.Program{{Args: strings.Fields(command), Dir: s.dir, Env: append(env, "PATH=/usr/bin:/bin")}}
}

func (s site) want(want Library, command string, env ...string) {
	s.t.Helper()
	programs := s.programs(command, env...)
	if got := Of(programs); got != want {
		s.t.Errorf("%v %s uses %q, want %q", env, command, got, want)
	}
	if got := NeedsCray(programs); got != (want == Cray) {
		s.t.Errorf("%v %s: NeedsCray is %v", env, command, got)
	}
}

func TestBuildsUnderOneNameAreToldApart(t *testing.T) {
	s := newSite(t).withPrograms()
	s.want(MPICH, "./mpich")
	s.want(OpenMPI4, "./openmpi4")
	s.want(OpenMPI5, "./openmpi5")
	s.want(Cray, "./cray")

	s.link("lib/libpmix.so.2", "")
	s.link("lib/libpals.so.0", "")
	s.link("lib/libpmi.so.0", "", "lib/libpals.so.0")
	s.link("slurm/libpmi.so.0", "")
	s.link("pmix/libmpi.so.12", constant("MPIR_CVAR_ PMI_FD"), "lib/libpmix.so.2")
	s.link("slurm/libmpi.so.12", constant("MPIR_CVAR_"), "slurm/libpmi.so.0")
	s.link("abi/libmpi.so.12", constant("MPIR_CVAR_"), "lib/libpmi.so.0")
	s.link("intel/libmpi.so.12", constant("MPIR_CVAR_ PMI_FD I_MPI_PMI_LIBRARY"))
	s.link("other/libmpi.so.12", "")
	for dir, want := range map[string]Library{
		"pmix": MPICHPMIx, "slurm": MPICH, "abi": Cray, "intel": Intel, "other": Unknown,
	} {
		s.want(want, "./mpich", "LD_LIBRARY_PATH="+dir)
	}
	s.want(IntelPMIx, "./mpich", "LD_LIBRARY_PATH=intel", "I_MPI_PMI_LIBRARY=/lib/libpmix.so")
	s.want(IntelPMI2, "env LD_LIBRARY_PATH=intel I_MPI_PMI_LIBRARY=/pmix/libpmi2.so ./mpich")
	s.write("openmpi4.d/openmpi/mca_pmix_s2.so", "")
	s.want(OpenMPIPMI, "./openmpi4")
}

func TestTheLibraryIsFoundBehindOtherThings(t *testing.T) {
	s := newSite(t).withPrograms()
	s.link("lib/libsolver.so", "", "mpich.d/libmpi.so.12")
	s.link("lib/libcraysolver.so", "", "cray.d/libmpi_gnu_123.so.12")
	s.link("lib/libloads.so", "void *dlopen(const char *, int); void *load() { return dlopen(0, 0); }")
	s.link("solves", "", "lib/libsolver.so")
	s.link("craysolves", "", "lib/libcraysolver.so")
	s.link("loads", "", "lib/libloads.so")
	s.link("static", constant("MPIR_CVAR_ PMI_FD"))
	s.link("plain", "")
	s.link("profiler", "int execv(const char *, char *const *); int run() { return execv(0, 0); }")
	s.write("gpu.sh", "#!/bin/bash\nexport GPU=$SLURM_LOCALID\nexec \"$@\"\n")
	s.write("named.sh",
		"#!/usr/bin/env bash\n# not this; ./openmpi5\nAPP=../mpich\ncd lib && time ${APP} \\\n in >out\n")
	s.write("launch.sh", "#!/bin/sh\nmpiexec -n 2 \"$@\"\n")
	s.write("self.sh", "#!/bin/sh\nX=x$X$X$X\n./self.sh; ./self.sh\n")
	s.write("other.pl", "#!/usr/bin/perl\n")
	s.write("damaged", "\x7fELF\x02\x01\x01")
	if err := syscall.Mkfifo(s.dir+"/pipe", 0o755); err != nil {
		t.Fatal(err)
	}
	for want, commands := range map[Library][]string{
		MPICH: {"./solves", "./static", "env A=1 timeout 5 ./mpich", "./profiler true ./mpich", "nowhere ./mpich",
			"./mpich ./openmpi5", "./gpu.sh ./mpich", "./named.sh", "bash -e named.sh", "sh -ec ./mpich",
			"./other.pl ./mpich"},
		Cray: {"./craysolves", "env A=1 ./cray", "./gpu.sh ./cray"},
		None: {"./plain", "env", "ls", "env A=1 ./plain", "./plain in out"},
		Unknown: {"./loads", "./profiler ./plain", "nowhere", "env nowhere", "bash", "./gpu.sh ./plain", "./other.pl",
			"mpiexec ./mpich", "./launch.sh ./mpich", "./self.sh", "./damaged", "./pipe", "sh pipe"},
	} {
		for _, command := range commands {
			s.want(want, command)
		}
	}
	s.want(None, "./plain ./mpich")
	for script, want := range map[string]Library{
		"A=1; echo $A $(hostname) >&2; ./plain $A | cat; exit 3": None,
		"for i in 1 2; do taskset -cp $$; sleep $i; done":        None,
		"if [ $A ]; then P=./mpich; else P=./plain; fi; nice $P": Unknown,
		"$LATER":                    Unknown,
		"A=$(./mpich)":              Unknown,
		". ./others; ./plain":       Unknown,
		"while ./mpich; do :; done": MPICH,

		`cd /; exec $(dirname $0)/mpich "$@"`:                       MPICH,
		`D=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd); $D/mpich`: MPICH,
		"`dirname $0`/mpich":                                        MPICH,
		"${0%/*}/mpich":                                             MPICH,
	} {
		s.write("job.sh", script)
		if got := Of(s.programs("sh " + s.dir + "/job.sh")); got != want {
			t.Errorf("%s uses %q, want %q", script, got, want)
		}
	}

	roles := s.programs("./plain")
	roles[0].Roles = []program.Role{{Ranks: []program.Range{{}}, Words: []program.Word{"./plain"}},
		{Words: []program.Word{"./openmpi5"}}}
	if got := Of(roles); got != OpenMPI5 {
		t.Errorf("the second role uses %q", got)
	}
}

func TestPythonUsesTheLibraryOfItsMpi4py(t *testing.T) {
	s := newSite(t).withPrograms()
	s.link("venv/bin/python3", "")
	s.write("venv/pyvenv.cfg", "")
	s.link("venv/lib/python3.12/site-packages/mpi4py/MPI.cpython-312.so", "", "openmpi5.d/libmpi.so.40")
	s.write("app.py", "#!"+s.dir+"/venv/bin/python3\nfrom mpi4py import MPI\n")
	s.write("serial.py", "print(1)\n")
	s.want(OpenMPI5, "venv/bin/python3 -u app.py")
	s.want(OpenMPI5, "./app.py")
	s.want(OpenMPI5, "venv/bin/python3 -m mpi4py serial.py")
	s.want(Unknown, "venv/bin/python3 serial.py")

	s.link("gone/libmpi.so.99", "")
	s.link("wheel/mpi4py/MPI.a.so", "", "gone/libmpi.so.99")
	s.link("wheel/mpi4py/MPI.mpich.so", "", "mpich.d/libmpi.so.12")
	if err := os.RemoveAll(s.dir + "/gone"); err != nil {
		t.Fatal(err)
	}
	s.want(MPICH, "./app.py", "PYTHONPATH=wheel")
	s.link("wheel/mpi4py/MPI.openmpi.so", "", "openmpi5.d/libmpi.so.40")
	s.want(Unknown, "./app.py", "PYTHONPATH=wheel")
}

func TestAScriptThatMayStartMPIAgainIsNoticed(t *testing.T) {
	s := newSite(t).withPrograms()
	for script, want := range map[string]bool{
		"./mpich && ./mpich":                                 true,
		"for i in 1 2; do ./mpich $i; done":                  true,
		"for i in 1 2; do echo ./mpich; done; ./mpich":       false,
		"if [ $A ]; then nice ./mpich; else ./mpich; fi":     false,
		"case $A in 0) nice ./mpich ;; *) ./mpich ;; esac":   false,
		"if [ $A ]; then exec nice ./mpich; fi; ./mpich >&2": false,
	} {
		s.write("job.sh", script)
		if got := surveyOf(s.programs("sh job.sh"), false); got.library() != MPICH || got.repeats != want {
			t.Errorf("%s: %+v", script, got)
		}
	}
}

func TestAScriptThatStartsMPIInSomeRanksIsNoticed(t *testing.T) {
	s := newSite(t).withPrograms()
	for script, want := range map[string]bool{
		"if [ $SLURM_PROCID = 0 ]; then ./mpich; fi":                    true,
		"test $PMI_RANK -lt 2 && ./mpich":                               true,
		"[ $SLURM_LOCALID = 0 ] || exit; ./mpich":                       true,
		"if [ $A ]; then ./mpich; fi":                                   false,
		"case $SLURM_LOCALID in 0) A=1 ;; *) A=2 ;; esac; ./mpich":      false,
		"[ $SLURM_PROCID = 0 ] && echo starting; ./mpich $SLURM_PROCID": false,
	} {
		s.write("job.sh", script)
		if got := surveyOf(s.programs("sh job.sh"), false); got.library() != MPICH || got.isPartial != want {
			t.Errorf("%s: %+v", script, got)
		}
	}
}
