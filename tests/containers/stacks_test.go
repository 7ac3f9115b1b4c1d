package containers

import (
	"strings"
	"syscall"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// impostorImage has testdata/stuck.c at a path where the host has another program, whose symbols would be wrong.
func impostorImage(t *testing.T) (i image, program string) {
	t.Helper()
	testenv.Need(t, "eu-stack")
	i, program = newImage(t), harness.CompileSteps(t, harness.Libgomp, "-g")
	stuck := harness.Compile(t, "gcc", "tests/testdata/stuck.c", "-g", "-O0")
	i.install(t, stuck, "stuck")
	i.add(t, stuck, program)
	return i, program
}

func TestStacksAreReadFromTheImagesFiles(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, enter runtime) {
		i, program := impostorImage(t)
		job := harness.OneRank(t, "--get-stack-traces").Then(enter(t, i)...).Then(program).Start()
		job.AwaitStdout("waiting", 1)
		job.Signal(syscall.SIGTERM)
		job.Wait().WantStderr("wait_for_input  stuck.c:")
	})
}

func TestACrashIsNotExplainedFromTheHostsFiles(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, enter runtime) {
		i, program := impostorImage(t)
		cmd := harness.OneRank(t)
		flags := []string{"--bind", cmd.TempDir} // for the crash's record
		if isBubblewrap(t) {
			flags = append(flags, cmd.TempDir)
		}
		result := cmd.Then(enter(t, i, flags...)...).Then(program, "crash").Run()
		if result.WantStderr("got SIGSEGV", "steps+0x"); strings.Contains(result.Stderr, "steps.c") {
			t.Errorf("the lines are another program's\n%s", result)
		}
	})
}
