// Package bench measures gorun beside its peers. Every figure is a median, and every comparison is
// between commands that took turns in one run.
package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A candidate is a command to time.
type candidate struct {
	name string
	args []string
}

func (c candidate) with(args ...string) candidate {
	return candidate{c.name, slices.Concat(c.args, args)}
}

// into pipes a candidate's output into a command.
func (c candidate) into(reader string) candidate {
	return candidate{c.name, slices.Concat([]string{"bash", "-o", "pipefail", "-c", `"$@" | ` + reader, "bash"},
		c.args)}
}

// withTimeLimit ends a candidate that hangs. Such a run counts with the limit as its time, which flatters the
// candidate.
func (c candidate) withTimeLimit() candidate {
	const script = `timeout -s KILL 3 "$@"; status=$?; [ $status = 0 ] || [ $status = 137 ]`
	return candidate{c.name, slices.Concat([]string{"sh", "-c", script, "sh"}, c.args)}
}

func gorun(b *testing.B) candidate { return candidate{"gorun", []string{harness.Binary(b)}} }

func mpirun4(b *testing.B) candidate {
	return candidate{"mpirun4", []string{testenv.Need(b, "mpirun.openmpi"), "--allow-run-as-root"}}
}

func hydra(b *testing.B) candidate {
	return candidate{"hydra", []string{testenv.Need(b, "mpiexec.hydra")}}
}

func mpirun5(prefix string) candidate {
	return candidate{"mpirun5", []string{filepath.Join(prefix, "bin/mpirun"), "--allow-run-as-root"}}
}

func mpiruns(b *testing.B) []candidate {
	return []candidate{mpirun4(b), mpirun5(harness.Prefix(b, "openmpi5"))}
}

// all gives each launcher the same job.
func all(launchers []candidate, flags string, command ...string) (jobs []candidate) {
	for _, launcher := range launchers {
		jobs = append(jobs, launcher.with(strings.Fields(flags)...).with(command...))
	}
	return jobs
}

func everyLauncher(b *testing.B) []candidate {
	return append([]candidate{gorun(b), hydra(b)}, mpiruns(b)...)
}

// compare runs the candidates in turn. It reports the first candidate's time, and the ratio of that time to the time of
// each other candidate.
func compare(b *testing.B, candidates ...candidate) {
	b.Helper()
	compareWith(b, func(cmd *harness.Cmd) *harness.Cmd { return cmd }, candidates)
}

// compareAsUser is compare without root's rights, with which other launchers take longer to discover the node.
func compareAsUser(b *testing.B, candidates ...candidate) {
	b.Helper()
	compareWith(b, (*harness.Cmd).AsOrdinaryUser, candidates)
}

func compareWith(b *testing.B, prepare func(*harness.Cmd) *harness.Cmd, candidates []candidate) {
	b.Helper()
	timings := make([]harness.Timings, len(candidates))
	for b.Loop() {
		for i, c := range candidates {
			timings[i].Run(prepare(harness.Command(b, c.args[0], c.args[1:]...)))
		}
	}
	ours := timings[0].Median().Seconds()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(1000*ours, "ms")
	for i, c := range candidates[1:] {
		b.ReportMetric(ours/timings[i+1].Median().Seconds(), "of-"+c.name)
	}
}

// openDir returns a temporary directory that any user can write to.
func openDir(b *testing.B) string {
	b.Helper()
	dir := harness.ShortTempDir(b)
	if err := os.Chmod(dir, 0o777); err != nil {
		b.Fatal(err)
	}
	return dir
}

// goProgram builds one of the programs in testdata.
func goProgram(b *testing.B, name string) candidate {
	b.Helper()
	return candidate{name, []string{buildGo(b, "./testdata/"+name)}}
}

func buildGo(b *testing.B, dir string) (path string) {
	b.Helper()
	path = filepath.Join(openDir(b), filepath.Base(dir))
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, dir)
	if log, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, log)
	}
	return path
}
