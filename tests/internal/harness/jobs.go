package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
)

// OneRank prepares a job of one rank. It runs in an empty directory, in case the rank writes a core file.
func OneRank(t *testing.T, args ...string) *Cmd {
	t.Helper()
	return Gorun(t, args...).Flags("-np", "1").Dir(t.TempDir()) // for a core file
}

// FluxRank prepares one of two ranks, with the variables that Flux documents.
func FluxRank(t *testing.T, rank int, mask string, args ...string) *Cmd {
	t.Helper()
	return Gorun(t, args...).Under("taskset", "-c", mask).Env("FLUX_JOB_SIZE=2", "FLUX_JOB_NNODES=1",
		"FLUX_JOB_ID="+Binary(t)+t.Name(), fmt.Sprint("FLUX_TASK_RANK=", rank),
		fmt.Sprint("FLUX_TASK_LOCAL_ID=", rank))
}

// ShowMask is a shell command that prints its own CPU mask.
const ShowMask = `sed -n 's/^Cpus_allowed_list:\t//p' /proc/self/status`

// Likwid is a stand-in for likwid-perfctr, which gives its program every CPU as the real tool does.
var Likwid = Path("tests/testdata/likwid-perfctr")

// ShellRanks prepares a job whose ranks run a script, on a machine of any size.
func ShellRanks(t *testing.T, ranks int, script string, args ...string) *Cmd {
	t.Helper()
	flags := []string{"-np", strconv.Itoa(ranks), "--oversubscribe", "sh", "-c", script, "sh"}
	return Gorun(t, append(flags, args...)...)
}

// Forever is a number of seconds, for a time limit of gorun's that a test must not reach on however busy a machine.
const Forever = "9999"

// PreloadedLibrary returns the path of the libgorun.so that gorun gives its ranks.
func PreloadedLibrary(t *testing.T) string {
	t.Helper()
	return strings.TrimSpace(TwoPlaces(t, "printenv", "LD_PRELOAD").Run().WantStatus(0).Stdout)
}

// CompilePrints builds testdata/prints.c, which prints a last line and then ends in the way that its arguments name.
func CompilePrints(t *testing.T, flags ...string) string {
	t.Helper()
	return Compile(t, "gcc", "tests/testdata/prints.c", flags...)
}

// Discovers runs a command under strace, and reports whether any of its processes read the CPUs' topology.
func Discovers(t *testing.T, run func(strace ...string) *Cmd) bool {
	t.Helper()
	result := run(testenv.Need(t, "strace"), "-f", "-e", "trace=openat").Run().WantStatus(0)
	return strings.Contains(result.Stderr, "/topology/core_id")
}

// WantLastLine fails the test unless the line that prints.c writes just before it ends has arrived.
func (r Result) WantLastLine() {
	r.t.Helper()
	if !strings.HasPrefix(r.Stdout, "last\n") {
		r.t.Errorf("the last line is lost\n%s", r)
	}
}

// RunToFile runs a command whose standard output is a regular file, and returns the file's content as Stdout.
func RunToFile(t *testing.T, cmd *Cmd) Result {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	cmd.Exec.Stdout = file
	result := cmd.Run()
	content, err := os.ReadFile(file.Name())
	if err != nil {
		t.Fatal(err)
	}
	result.Stdout = string(content)
	return result
}
