//go:build system

package peers

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/debian"
	"gorun/tests/internal/harness"
)

var project = harness.Path("tests/peers/testdata/project")

var projectEnv = []string{
	"OMPI_CC=gcc", "MPICH_CC=gcc", // the compiler that built a library may not be here
	"OMPI_MCA_rmaps_base_oversubscribe=1", "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
	"OMPI_MCA_btl=self,vader", "UCX_TLS=self,sm", // probing networks is slow, and draws complaints on some machines
}

// An installation is an MPI library as a project's build finds it.
type installation struct {
	name string
	// Debian's programs have a suffix. The others are those of a library of scripts/install-mpi.
	suffix, library string
	// hasMPI4Py is true of the library that Debian's mpi4py is built for.
	hasMPI4Py bool
}

var installations = []installation{
	{name: "openmpi4", suffix: ".openmpi", hasMPI4Py: true},
	{name: "openmpi5", library: "openmpi5"},
	{name: "mpich4", suffix: ".mpich"},
	{name: "mpich5", library: "mpich5"},
}

// bin returns a directory in which the library's programs have their plain names.
func (i installation) bin(t *testing.T) string {
	t.Helper()
	if i.library != "" {
		return harness.Prefix(t, i.library) + "/bin"
	}
	targets := map[string]string{"hydra_pmi_proxy": testenv.Need(t, "hydra_pmi_proxy")} // hydra looks beside the link
	for _, name := range []string{"mpicc", "mpiexec", "mpirun"} {
		targets[name] = testenv.Need(t, name+i.suffix)
	}
	return links(t, targets)
}

func links(t *testing.T, targets map[string]string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for name, target := range targets {
		if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestAProjectsTestsCannotTellTheLinksFromTheLauncher(t *testing.T) {
	testenv.Need(t, "cmake")
	python := debian.Python(t, "pytest")
	debian.Python(t, "mpi4py")
	gorun := links(t, map[string]string{"mpiexec": harness.Binary(t), "mpirun": harness.Binary(t)})
	for _, i := range installations {
		t.Run(i.name, func(t *testing.T) {
			bin, build := i.bin(t), t.TempDir()
			// command prepares a run in which the launcher is the one in the directory first.
			command := func(t *testing.T, first, program string, args ...string) *harness.Cmd {
				return harness.Command(t, program, args...).Dir(build).Env(openMPIAsRoot...).Env(projectEnv...).
					Env("PATH=" + first + ":" + bin + ":" + os.Getenv("PATH"))
			}
			configure := func(t *testing.T, first string) {
				command(t, first, "cmake", project, "-DMPIEXEC_EXECUTABLE="+first+"/mpiexec",
					"-DMPI_C_COMPILER="+bin+"/mpicc").Run().WantStatus(0)
			}
			dropsReports := i.name == "openmpi5"
			configure(t, bin)
			command(t, bin, "cmake", "--build", ".").Run().WantStatus(0)

			t.Run("ctest", func(t *testing.T) {
				compareSuites(t, bin, gorun, dropsReports, func(first, report string) *harness.Cmd {
					configure(t, first)
					return command(t, first, "ctest", "-j", "4", "--output-junit", report)
				})
			})
			t.Run("pytest", func(t *testing.T) {
				compareSuites(t, bin, gorun, dropsReports, func(first, report string) *harness.Cmd {
					cmd := command(t, first, python, "-B", "-m", "pytest", "-p", "no:cacheprovider", project,
						"--junit-xml", report, "-o", "junit_logging=out-err").Env("APP=" + build + "/app")
					if !i.hasMPI4Py {
						cmd.Then("-k", "not mpi4py")
					}
					return cmd
				})
			})
		})
	}
}

// compareSuites runs a suite with the launchers of each directory. The suite writes a report in JUnit's format.
//
// When a job fails, hydra and Open MPI 5 now and then lose the end of its output, and Open MPI 5 may hang. So gorun has
// one run, and each of its tests must be like that test in one of a few runs under the real launcher. One that
// dropsReports is so often silent about a failed job that gorun's report need not be matched.
func compareSuites(t *testing.T, bin, gorunBin string, dropsReports bool, suite func(bin, report string) *harness.Cmd) {
	t.Helper()
	run := func(bin string) []testCase {
		path := filepath.Join(t.TempDir(), "report.xml")
		result := suite(bin, path).Run()
		cases, err := readReport(path)
		if err != nil || len(cases) == 0 {
			t.Fatalf("no test ran: %v\n%s", err, result)
		}
		return cases
	}
	unmatched := run(gorunBin)
	var theirs []testCase
	for tries, count := 0, len(unmatched); tries < 6 && len(unmatched) > 0; tries++ {
		if theirs = run(bin); len(theirs) != count {
			t.Fatalf("%d tests ran under the real launcher, and %d under gorun", len(theirs), count)
		}
		unmatched = slices.DeleteFunc(unmatched, func(got testCase) bool {
			isLike := func(other testCase) bool { return got.isLike(other, dropsReports) }
			return got.failed() == got.mustFail() && slices.ContainsFunc(theirs, isLike)
		})
	}
	for _, got := range unmatched {
		want := theirs[slices.IndexFunc(theirs, func(c testCase) bool { return c.Name == got.Name })]
		t.Errorf("under the real launcher, %s\nunder gorun, %s", want, got)
	}
}

// A testCase is one test of a project. ctest puts both of a job's streams in Stdout.
type testCase struct {
	Name    string    `xml:"name,attr"`
	Failure *struct{} `xml:"failure"`
	Stdout  string    `xml:"system-out"`
	Stderr  string    `xml:"system-err"`
}

func readReport(path string) ([]testCase, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var report struct {
		CTest  []testCase `xml:"testcase"`
		Pytest []testCase `xml:"testsuite>testcase"`
	}
	err = xml.Unmarshal(text, &report)
	cases := slices.Concat(report.CTest, report.Pytest)
	slices.SortFunc(cases, func(a, b testCase) int { return strings.Compare(a.Name, b.Name) })
	return cases, err
}

func (c testCase) failed() bool { return c.Failure != nil }

func (c testCase) mustFail() bool {
	return strings.HasPrefix(strings.TrimPrefix(c.Name, "test_"), "fails")
}

func (c testCase) isLike(other testCase, mayAddReport bool) bool {
	lines, hasReport := c.gist()
	otherLines, otherHasReport := other.gist()
	return c.Name == other.Name && c.failed() == other.failed() && slices.Equal(lines, otherLines) &&
		(hasReport == otherHasReport || hasReport && mayAddReport)
}

// gist returns the lines of each stream, sorted. A launcher reports a failed job in its own words, which hold process
// ids. So where the program fails on purpose, the lines that are not its own count only as being there.
func (c testCase) gist() (lines []string, hasReport bool) {
	jobFails := strings.Contains(c.Stdout, "app: the last rank will fail")
	for stream, text := range map[string]string{"stdout": c.Stdout, "stderr": c.Stderr} {
		for line := range strings.Lines(text) {
			switch {
			case line == "\n" || strings.Contains(line, "--- Captured "): // pytest's heading
			case jobFails && !strings.HasPrefix(line, "app:"):
				hasReport = true
			default:
				lines = append(lines, stream+" "+line)
			}
		}
	}
	slices.Sort(lines)
	return lines, hasReport
}

func (c testCase) String() string {
	verdict := " passed:\n"
	if c.failed() {
		verdict = " failed:\n"
	}
	return c.Name + verdict + c.Stdout + c.Stderr
}
