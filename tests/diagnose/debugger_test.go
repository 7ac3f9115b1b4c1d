package diagnose

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gorun/internal/sys/procfs"
	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// In these tests gdb plays the parallel debugger.

const debuggeeSource = "tests/testdata/debuggee/debuggee.c"

func plainDebuggee(t *testing.T, flags ...string) string {
	return harness.Compile(t, "gcc", debuggeeSource, append(flags, "-g")...)
}

// inManual returns what a pattern's group matches in docs/debugging.md, where continued lines count as one.
func inManual(t *testing.T, pattern string) string {
	t.Helper()
	page, err := os.ReadFile(harness.Path("docs/debugging.md"))
	groups := regexp.MustCompile("(?m)" + pattern).FindStringSubmatch(strings.ReplaceAll(string(page), "\\\n", ""))
	if groups == nil {
		t.Fatalf("the manual has no %s: %v", pattern, err)
	}
	return groups[1]
}

// recipe returns a command of docs/debugging.md. It is the one that starts with gdb and has this text.
func recipe(t *testing.T, text string) string {
	t.Helper()
	testenv.Need(t, "gdb")
	return inManual(t, "^(gdb .*"+text+".*)")
}

// A tool is a gdb that takes commands from the test.
type tool struct {
	*harness.Process
	t        *testing.T
	commands *os.File
	done     int
}

func startTool(t *testing.T, cmd *harness.Cmd) *tool {
	t.Helper()
	input, commands, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer input.Close()
	t.Cleanup(func() { commands.Close() })
	g := &tool{Process: cmd.StdinFrom(input).Start(), t: t, commands: commands}
	g.do("set confirm off")
	return g
}

// launch has gdb start gorun as the manual says, and returns once gorun is at the breakpoint or has exited.
func launch(t *testing.T, gorun *harness.Cmd) *tool {
	t.Helper()
	gdb, _, _ := strings.Cut(recipe(t, "MPIR_being_debugged"), " gorun ")
	gorun.Flags("--stdin", "none") // the input is gdb's
	return startTool(t, gorun.Under("sh", "-c", "exec "+gdb+` "$@"`, "sh"))
}

func (g *tool) send(command string) { fmt.Fprintln(g.commands, command) }

// do waits until gdb has carried a command out.
func (g *tool) do(command string) {
	g.t.Helper()
	g.send(command + "\necho <done>\\n")
	g.done++
	g.AwaitStdout("<done>", g.done)
}

func (g *tool) quit() harness.Result {
	g.t.Helper()
	g.send("quit")
	return g.Wait().WantStatus(0)
}

// finish continues gdb's process, which must then succeed.
func (g *tool) finish() {
	g.t.Helper()
	g.do("continue")
	result := g.quit()
	if !strings.Contains(result.Stdout, exitedNormally) || strings.Contains(result.Stdout, "received signal") {
		g.t.Errorf("want no stop until the process has exited normally\n%s", result)
	}
}

const exitedNormally = "exited normally"

// An entry is one of MPIR_proctable.
type entry struct {
	host, path string
	pid        int
}

func readTable(printed string) (table []entry) {
	pattern := regexp.MustCompile(`host_name = \S+ "(.*?)",\s+executable_name = \S+ "(.*?)",\s+pid = (\d+)`)
	for _, groups := range pattern.FindAllStringSubmatch(printed, -1) {
		pid, _ := strconv.Atoi(groups[3])
		table = append(table, entry{groups[1], groups[2], pid})
	}
	return table
}

// wantHeld checks that no rank has begun its work, and that the table has living processes of these programs.
func (g *tool) wantHeld(programs ...string) []entry {
	g.t.Helper()
	table := readTable(g.Stdout())
	if len(table) != len(programs) || strings.Contains(g.Stdout(), "works as") {
		g.t.Fatalf("want %d held ranks\n%s%s", len(programs), g.Stdout(), g.Stderr())
	}
	for rank, e := range table {
		if exe, _ := os.Readlink(procfs.Path(e.pid, "exe")); e.path != programs[rank] || exe != e.path {
			g.t.Fatalf("rank %d is %+v and runs %q, want %s", rank, e, exe, programs[rank])
		}
	}
	return table
}

// ranksAre reports whether the ranks themselves have printed the table's pids.
func ranksAre(table []entry, output string) bool {
	for rank, e := range table {
		if !strings.Contains(output, fmt.Sprintf("rank %d works as pid %d\n", rank, e.pid)) {
			return false
		}
	}
	return len(table) == strings.Count(output, "works as")
}

// debug attaches to a held rank and continues it. The rank must reach a breakpoint, but only after gorun goes on.
func (g *tool) debug(table []entry, rank int, function string) {
	g.t.Helper()
	attach := strings.Replace(recipe(g.t, "RANK_PID"), "RANK_PID", strconv.Itoa(table[rank].pid), 1)
	attached := startTool(g.t, harness.Command(g.t, "sh", "-c", "exec "+attach))
	attached.do("break " + function)
	attached.send("continue")
	attached.AwaitStdout("Continuing", 1)
	const hit = "Breakpoint 1, "
	if strings.Contains(attached.Stdout(), hit) {
		g.t.Errorf("the rank has run ahead of gorun\n%s", attached.Stdout())
	}
	g.send("continue")
	attached.AwaitStdout(hit+function+" (", 1)
	attached.AwaitStdout("debuggee.c:", 1)
	attached.do("detach")
	attached.quit()
	g.AwaitStdout(exitedNormally, 1)
	if result := g.quit(); !ranksAre(table, result.Stdout) {
		g.t.Errorf("the table was %v\n%s", table, result)
	}
}

var hostsInTurn = []string{harness.HostA, harness.HostB, harness.HostA, harness.HostB}

func writeScripts(t *testing.T) (execs, forks string) {
	dir := t.TempDir()
	return harness.WriteFile(t, dir, "execs", "#!/bin/sh\nuname >/dev/null\nexec \"$@\"\n"),
		harness.WriteFile(t, dir, "forks", "#!/bin/sh\nuname >/dev/null\n\"$@\" | cat\n")
}

func TestADebuggerStartsAnMPIJobOnTwoHosts(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		program := library.CompileFile(t, debuggeeSource, "-g")
		execs, forks := writeScripts(t)
		// Each host has a rank that is held before main, and one that is held in MPI_Init.
		g := launch(t, harness.NewTwoHosts(t).MPI("--map-by", "node", "-np", "1", program,
			":", "-np", "1", execs, program, ":", "-np", "1", forks, program,
			":", "-np", "1", "env", "-u", "LD_PRELOAD", program))
		table := g.wantHeld(program, program, program, program)
		for rank, host := range hostsInTurn {
			if table[rank].host != host {
				t.Errorf("rank %d is %+v, want it on %s", rank, table[rank], host)
			}
		}
		g.debug(table, 1, "main")
	})
}

// The agents are not in gorun's process, so only the hold can keep the ranks from finishing MPI_Init.
func TestRanksWithoutTheLibraryAreHeldInMPIInit(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		program := library.CompileFile(t, debuggeeSource, "-g")
		g := launch(t, harness.NewTwoHosts(t).GorunOn(harness.HostA+":2",
			"-np", "2", "--oversubscribe", "--no-preload", program))
		g.debug(g.wantHeld(program, program), 0, "begin_work")
	})
}

// MPIR lets a tool set the variable in a rank too, and Open MPI 4 then expects its own mpirun to release the rank.
func TestADebuggerMayTellARankThatItIsDebugged(t *testing.T) {
	t.Parallel()
	program := harness.OpenMPI4.CompileFile(t, debuggeeSource, "-g")
	_, forks := writeScripts(t)
	g := launch(t, harness.NewTwoHosts(t).MPI("-np", "1", program, ":", "-np", "1", forks, program))
	for _, e := range g.wantHeld(program, program) {
		harness.Command(t, "gdb", "-batch", "-p", strconv.Itoa(e.pid), "-ex", "set language c",
			"-ex", "set var *(int *)&MPIR_being_debugged = 1").Run().WantStatus(0)
	}
	g.finish()
}

// unlisted returns two wrappers that gorun knows nothing of. The first forks, and the second execs.
func unlisted(t *testing.T) (flock []string, nohup string) {
	return []string{testenv.Need(t, "flock"), "--shared", t.TempDir()}, testenv.Need(t, "nohup")
}

func TestADebuggerIsShownTheProgramAndNotItsWrapperOrProfiler(t *testing.T) {
	t.Parallel()
	program := harness.MPICH4.CompileFile(t, debuggeeSource, "-g")
	flock, nohup := unlisted(t)
	// No word of these wrappers' lines is the path of a program.
	byName := []string{"sh", "-c", "exec " + program}
	g := launch(t, harness.Gorun(t, "--oversubscribe", "-np", "1", testenv.Need(t, "heaptrack"), program).
		Then(":", "-np", "1").Then(flock...).Then(byName...).Then(":", "-np", "1", nohup).Then(byName...).
		Dir(t.TempDir()))
	g.wantHeld(program, program, program)
	g.finish()
}

func TestADebuggerStartsProgramsWithoutMPIThroughALink(t *testing.T) {
	t.Parallel()
	program := plainDebuggee(t)
	execs, forks := writeScripts(t)
	g := launch(t, harness.Command(t, harness.Symlink(t, harness.Binary(t), "mpirun"), "--oversubscribe",
		"-np", "1", program, ":", "-np", "1", execs, program, ":", "-np", "1", forks, program,
		":", "-np", "1", "timeout", harness.Forever, program))
	g.do(`printf "threads that may fork at once: %d\n", 'runtime.gomaxprocs'`)
	if !strings.Contains(g.Stdout(), "at once: 1\n") {
		t.Errorf("lldb would lose track of its breakpoint\n%s%s", g.Stdout(), g.Stderr())
	}
	g.debug(g.wantHeld(program, program, program, program), 3, "main")
}

func TestHeldRanksEndWithADebuggerOrGoOnWithoutIt(t *testing.T) {
	t.Parallel()
	touch, _ := filepath.EvalSymlinks(testenv.Need(t, "touch"))
	mark := filepath.Join(t.TempDir(), "ran")
	hasRun := func() bool { return syscall.Access(mark, syscall.F_OK) == nil }
	start := func() (*tool, []entry) {
		// Behind timeout, the program does not die with its agent.
		g := launch(t, harness.Gorun(t, "-np", "2", "--oversubscribe", "timeout", harness.Forever, touch, mark))
		return g, g.wantHeld(touch, touch)
	}
	g, table := start()
	g.Signal(syscall.SIGKILL)
	for _, e := range table {
		harness.Await(t, "a held rank to end", func() bool { return procfs.IsEnding(e.pid) })
	}
	if result := g.Wait(); hasRun() {
		t.Errorf("a rank has run\n%s", result)
	}

	g, _ = start()
	g.do("detach")
	harness.Await(t, "the ranks to run", hasRun)
	g.quit()
}

func TestTimeLimitsSpareAJobThatADebuggerHasStopped(t *testing.T) {
	t.Parallel()
	program := plainDebuggee(t)
	harness.RaiseLimit(t, "the hosts to answer", func(seconds string) bool {
		g := launch(t, harness.NewTwoHosts(t).GorunOn(harness.HostA+","+harness.HostB,
			"--host-timeout", seconds, "--timeout", seconds, program))
		if readTable(g.Stdout()) == nil {
			g.quit()
			return false
		}
		g.do(fmt.Sprintf("shell sleep %s; sleep %s", seconds, seconds))
		g.wantHeld(program, program)
		g.do(`shell ps -o comm= --ppid $(pgrep -P $PPID -x gorun)`)
		if !strings.Contains(g.Stdout(), "gorun-deputy\n") {
			t.Errorf("want the deputy under its name\n%s", g.Stdout())
		}
		g.finish()
		return true
	})
}

func TestADebuggerIsNotShownRanksThatHaveEnded(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		args    []string
		message string
	}{
		{[]string{plainDebuggee(t, "-static")}, "rank 0 ended before the debugger could attach"},
		{[]string{"sh", "-c", "exit 3"}, "exited with status 3"},
	} {
		result := launch(t, harness.OneRank(t, c.args...)).quit().WantStderr(c.message)
		if strings.Contains(result.Stdout, "Breakpoint 1, ") {
			t.Errorf("gorun has stopped at the breakpoint\n%s", result)
		}
	}
}

func TestADebuggerAttachesToARunningJob(t *testing.T) {
	check := func(t *testing.T, program string) {
		gate := filepath.Join(t.TempDir(), "gate")
		execs, forks := writeScripts(t)
		flock, nohup := unlisted(t)
		job := harness.NewTwoHosts(t).MPI("--map-by", "node", "-np", "2", program, gate,
			":", "-np", "1", execs, program, gate, ":", "-np", "1", forks, program, gate,
			":", "-np", "1", nohup, program, gate, ":", "-np", "1").Then(flock...).Then(program, gate).Start()
		job.AwaitStdout("works as", 6)
		attach := strings.Replace(recipe(t, "-p PID"), "-p PID", "-p "+strconv.Itoa(job.PID()), 1)
		var table []entry
		harness.Await(t, "the table to name the programs", func() bool {
			table = readTable(harness.Command(t, "sh", "-c", attach).Run().WantStatus(0).Stdout)
			return ranksAre(table, job.Stdout()) &&
				!slices.ContainsFunc(table, func(e entry) bool { return e.path != program })
		})
		for rank, host := range hostsInTurn {
			if table[rank].host != host {
				t.Errorf("rank %d is %+v, want it on %s", rank, table[rank], host)
			}
		}
		harness.WriteFile(t, filepath.Dir(gate), "gate", "")
		job.Wait().WantStatus(0).WantSilence()
	}
	t.Run("WithoutMPI", func(t *testing.T) {
		t.Parallel()
		check(t, plainDebuggee(t))
	})
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		check(t, library.CompileFile(t, debuggeeSource, "-g"))
	})
}

func TestTheManualsLinePutsGDBOnAnotherRank(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "gdb")
	app := harness.Symlink(t, harness.MPICH4.CompileFile(t, debuggeeSource, "-g"), "app")
	harness.Gorun(t, strings.Fields(inManual(t, "`gorun (--pty --stdin [^`]*)"))...).Flags("--oversubscribe").
		Dir(filepath.Dir(app)).Env("TERM=dumb", "HOME="+t.TempDir()).OnTerminal().
		Expect("(gdb) ").Type("set pagination off\rrun\r").Expect("rank 2 works as", exitedNormally, "(gdb) ").
		Type("quit\r").Wait().WantStatus(0)
}

func TestTheManualsFileForLaunchMONFitsGorun(t *testing.T) {
	t.Parallel()
	symbol := inManual(t, `^RM_launcher_id=.*\|(.*)`)
	if !strings.Contains(harness.Command(t, "nm", harness.Binary(t)).Run().Stdout, " "+symbol+"\n") {
		t.Errorf("gorun has no symbol %s", symbol)
	}
	hosts := harness.WriteFile(t, t.TempDir(), "hosts", harness.HostA+"\n"+harness.HostB+"\n")
	line := strings.NewReplacer("%l", hosts, "%n", "2", "%d", "echo", "%o", "daemon", "%s", "S", "%c", "C").
		Replace(inManual(t, `^RM_launch_str=(.*)`))
	result := harness.NewTwoHosts(t).GorunOn(harness.HostA+","+harness.HostB, strings.Fields(line)...).Run()
	if result.WantStatus(0).Stdout != strings.Repeat("daemon --lmonsharedsec=S --lmonsecchk=C\n", 2) {
		t.Errorf("want a daemon on each host\n%s", result)
	}
}

func TestTheSymbolsSurviveStrip(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "strip")
	stripped := filepath.Join(t.TempDir(), "gorun")
	harness.Command(t, "strip", "-o", stripped, harness.Binary(t)).Run().WantStatus(0)
	symbols := harness.Command(t, "nm", "-D", "--defined-only", "-j", stripped).Run().WantStatus(0).Stdout
	const want = "[MPIR_Breakpoint MPIR_being_debugged MPIR_debug_state MPIR_i_am_starter MPIR_partial_attach_ok " +
		"MPIR_proctable MPIR_proctable_size]"
	if got := regexp.MustCompile(`MPIR_\w+`).FindAllString(symbols, -1); fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
