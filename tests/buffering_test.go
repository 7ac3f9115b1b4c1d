package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gorun/tests/internal/harness"
)

const manyLines = 20_000

func oneRank(t *testing.T, args ...string) *harness.Cmd {
	t.Helper()
	return harness.Gorun(t, args...).Flags("-np", "1").Dir(t.TempDir()) // for a core file
}

func wantLastLine(t *testing.T, result harness.Result) {
	t.Helper()
	if !strings.HasPrefix(result.Stdout, "last\n") {
		t.Errorf("the last line is lost\n%s", result)
	}
}

// runToFile gives the file's content as the result's standard output.
func runToFile(t *testing.T, cmd *harness.Cmd) harness.Result {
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

func TestAnMPIProgramsLastLinesArrive(t *testing.T) {
	outputs := map[string]func(*testing.T, *harness.Cmd) harness.Result{
		"File": runToFile,
		"Pipe": func(_ *testing.T, cmd *harness.Cmd) harness.Result { return cmd.Run() },
	}
	// Under their own launchers, only Open MPI's ranks have a terminal.
	isOpenMPI := func(l mpiLibrary) bool { return l == openMPI4 || l == openMPI5 }
	forEachMPIThat(t, isOpenMPI, func(t *testing.T, library mpiLibrary) {
		program := library.compile(t, "last_words")
		job := func(t *testing.T, args ...string) *harness.Cmd {
			return harness.Gorun(t, args...).Flags("-np", "2", "--oversubscribe").Dir(t.TempDir()).
				Env("OMPI_MCA_btl=self,vader")
		}
		want := []string{"rank 0 got this far", "rank 1 got this far"}
		for name, run := range outputs {
			t.Run(name, func(t *testing.T) {
				wantRankLines(t, run(t, job(t, program, "crash")).WantStatus(128+int(syscall.SIGSEGV)), want...)
				harness.RaiseLimit(t, "the ranks to print", func(seconds string) bool {
					result := run(t, job(t, "--timeout", seconds, program, "hang"))
					ready := strings.Contains(result.Stderr, "ready\n")
					if ready {
						wantRankLines(t, result, want...)
					}
					return ready
				})
			})
		}
	})
}

func TestALineArrivesWhicheverCallPrintedIt(t *testing.T) {
	for _, program := range []string{compilePrints(t), compilePrints(t, "-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=2")} {
		for _, call := range []string{"printf", "fprintf", "puts", "fputs", "fwrite", "putchar", "more"} {
			wantLastLine(t, oneRank(t, program, "0", call, "kill").Run())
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
		job := oneRank(t, compilePrints(t), strconv.Itoa(manyLines), "puts", end).Start()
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

// A program that wrote each line at once would die of SIGPIPE at its second.
func TestAScriptsOwnPipeStaysBuffered(t *testing.T) {
	result := oneRank(t, "sh", "-c", `"$0" 3 puts kill | cat`, compilePrints(t)).Run().WantStatus(0)
	if result.Stdout != "" {
		t.Errorf("want the lines held back, as under any launcher\n%s", result)
	}
}

func TestExecGivesALineAtATimeToItsLaunchersPipe(t *testing.T) {
	wantLastLine(t, harness.Gorun(t, "exec", "sh", "-c", `"$0" 0 puts kill`, compilePrints(t)).Run())
}

func TestARankSeesNoTerminalWhereTheUserHasNone(t *testing.T) {
	for _, flags := range [][]string{nil, {"-u"}} {
		result := oneRank(t, compilePrints(t), "0", "isatty", "return").Flags(flags...).Run().WantStatus(0)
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
		result := oneRank(t, compilePrints(t), "0", c.call, "kill").Flags(strings.Fields(c.flags)...).Run()
		if result.WantStatus(128+int(syscall.SIGKILL)).Stdout != c.want {
			t.Errorf("want %q\n%s", c.want, result)
		}
	}
	oneRank(t, "--stream-buffering", "3", "true").Run().WantStatus(125).WantStderr("--stream-buffering")
	oneRank(t, "-u", "--no-preload", "true").Run().WantStatus(0).WantMessages(1).WantStderr("buffering")
}

func TestAFortranProgramsLastLineArrives(t *testing.T) {
	program := harness.Compile(t, "gfortran", "tests/testdata/prints.f90")
	wantLastLine(t, runToFile(t, oneRank(t, program)))
	// gfortran does buffer a file.
	for _, flag := range []string{"-u", "--stream-buffering=1"} {
		wantLastLine(t, oneRank(t, flag, "sh", "-c", `"$0" >file; cat file`, program).Run())
	}
}
