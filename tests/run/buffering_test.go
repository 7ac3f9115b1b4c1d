package run

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gorun/tests/internal/harness"
)

const manyLines = 20_000

func TestALineArrivesWhicheverCallPrintedIt(t *testing.T) {
	fortified := harness.CompilePrints(t, "-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=2")
	for _, program := range []string{harness.CompilePrints(t), fortified} {
		for _, call := range []string{"printf", "fprintf", "puts", "fputs", "fwrite", "putchar", "more"} {
			harness.OneRank(t, program, "0", call, "kill").Run().WantLastLine()
		}
	}
}

func TestTheEndOfBulkOutputArrives(t *testing.T) {
	var want strings.Builder
	for line := range manyLines {
		fmt.Fprintln(&want, line)
	}
	want.WriteString("last\n")
	for end, status := range map[string]int{
		"fault": 128 + int(syscall.SIGSEGV), "abort": 128 + int(syscall.SIGABRT), "hang": 128 + int(syscall.SIGTERM),
		"_exit": 3, "_Exit": 3, "return": 0, "exec": 0, "fork": 0, "kill": 137, "usr1": 128 + int(syscall.SIGUSR1),
	} {
		job := harness.OneRank(t, harness.CompilePrints(t), strconv.Itoa(manyLines), "puts", end).Start()
		if end == "hang" {
			harness.Await(t, "the rank to print", func() bool { return strings.Contains(job.Stderr(), "ready") })
			job.Signal(syscall.SIGTERM)
		}
		if got := job.Wait(); got.Status != status || got.Stdout != want.String() {
			t.Errorf("%s: got status %d and %d bytes, want %d and %d\n%s",
				end, got.Status, len(got.Stdout), status, want.Len(), got.Stderr)
		}
	}
}

// If its output were not buffered, the program would die of SIGPIPE at its second line.
func TestAScriptsOwnPipeStaysBuffered(t *testing.T) {
	result := harness.OneRank(t, "sh", "-c", `"$0" 3 puts kill | cat`, harness.CompilePrints(t)).Run().WantStatus(0)
	if result.Stdout != "" {
		t.Errorf("want the lines held back, as under any launcher\n%s", result)
	}
}

func TestExecGivesALineAtATimeToItsLaunchersPipe(t *testing.T) {
	harness.Gorun(t, "exec", "sh", "-c", `"$0" 0 puts kill`, harness.CompilePrints(t)).Run().WantLastLine()
}

func TestARankSeesNoTerminalWhereTheUserHasNone(t *testing.T) {
	for _, flags := range [][]string{nil, {"-u"}} {
		result := harness.OneRank(t, harness.CompilePrints(t), "0", "isatty", "return").Flags(flags...).Run().
			WantStatus(0)
		if result.Stdout != "terminal 0\n" {
			t.Errorf("want no terminal\n%s", result)
		}
	}
}

func TestBufferingFlags(t *testing.T) {
	for _, c := range []struct{ flags, call, want string }{
		{"-u", "unended", "last"},
		{"--stream-buffering 0", "unended", "last"},
		{"--stream-buffering 1", "more", "last\n"},
		{"--stream-buffering 2", "puts", ""},
		{"--no-preload", "puts", ""},
	} {
		result := harness.OneRank(t, harness.CompilePrints(t), "0", c.call, "kill").Flags(strings.Fields(c.flags)...).
			Run()
		if result.WantStatus(128+int(syscall.SIGKILL)).Stdout != c.want {
			t.Errorf("want %q\n%s", c.want, result)
		}
	}
	harness.OneRank(t, "--stream-buffering", "3", "true").Run().WantStatus(125).
		WantStderr(`--stream-buffering 3: "3" is not 0, 1 or 2`)
	harness.OneRank(t, "-u", "--no-preload", "true").Run().WantStatus(0).WantMessages(1).WantStderr("buffering")
}

func TestAFortranProgramsLastLineArrives(t *testing.T) {
	program := harness.Compile(t, "gfortran", "tests/testdata/prints.f90")
	harness.RunToFile(t, harness.OneRank(t, program)).WantLastLine()
	// gfortran does buffer a file.
	for _, flag := range []string{"-u", "--stream-buffering=1"} {
		harness.OneRank(t, flag, "sh", "-c", `"$0" >file; cat file`, program).Run().WantLastLine()
	}
}
