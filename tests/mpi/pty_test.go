package mpi

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// underGDB runs the manual's recipe, whose words it gives to gorun, up to a breakpoint after MPI_Init.
func underGDB(t *testing.T, mpi harness.MPILibrary, gorun func(args ...string) *harness.Cmd) *harness.Console {
	t.Helper()
	testenv.Need(t, "gdb")
	page, err := os.ReadFile(harness.Path("docs/debugging.md"))
	recipe := regexp.MustCompile(`(?m)^gorun (--pty .*)$`).FindSubmatch(page)
	if recipe == nil {
		t.Fatalf("the manual has no recipe: %v", err)
	}
	app := harness.Symlink(t, mpi.CompileFile(t, "tests/testdata/mpi/debuggee.c", "-g", "-O0"), "app")
	cmd := gorun(strings.Fields(string(recipe[1]))...).Dir(filepath.Dir(app)).Env("TERM=dumb", "HOME="+t.TempDir())
	c := cmd.OnTerminal().Expect("(gdb) ").Type("set pagination off\rbreak await_debugger\rrun\r")
	return c.Expect("Breakpoint 1, await_debugger", "(gdb) ")
}

func TestOneRankRunsUnderGDB(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, mpi harness.MPILibrary) {
		here := func(args ...string) *harness.Cmd { return harness.Gorun(t, args...).Flags("--oversubscribe") }
		for _, gorun := range []func(...string) *harness.Cmd{here, harness.NewTwoHosts(t).MPI} {
			c := underGDB(t, mpi, gorun).Type("continue\r").Expect("awaiting the debugger")
			c.Type("\x03").Expect("received signal SIGINT", "(gdb) ").Type("backtrace\r").Expect(" in main (", "(gdb) ")
			c.Type("set var go = 1\rcontinue\r").Expect("exited normally", "(gdb) ").Type("quit\r")
			result := c.Wait().WantStatus(0)
			if !strings.Contains(result.Stdout, "the last of 4 ranks is done\r\n") {
				t.Errorf("want the last rank's line\n%s", result)
			}
		}
	})
}

func TestQuittingGDBEndsTheOtherRanks(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, mpi harness.MPILibrary) {
		here := func(args ...string) *harness.Cmd { return harness.Gorun(t, args...).Flags("--oversubscribe") }
		c := underGDB(t, mpi, here).Type("set confirm off\rkill\r").Expect("killed]", "(gdb) ")
		c.Type("print 6 * 7\r").Expect("= 42").Type("quit\r")
		c.Expect("exited without calling MPI_Finalize").Wait().WantStatus(1)
	})
}
