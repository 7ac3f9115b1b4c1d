package run

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"gorun/internal/sys/procfs"
	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

const ctrlC, ctrlZ, ctrlBackslash = "\x03", "\x1a", "\x1c"

// withPTY prepares a job whose rank 0 has a terminal and runs the first script. Each other script is a further rank.
func withPTY(t *testing.T, scripts ...string) *harness.Cmd {
	t.Helper()
	var args []string
	for _, script := range scripts {
		args = append(args, ":", "-np", "1", "sh", "-c", script)
	}
	return harness.Gorun(t, args[1:]...).Flags("--pty", "--oversubscribe").Dir(t.TempDir())
}

// userShell starts a shell with job control, in which $G is gorun. This shell leaves the terminal's modes to its jobs.
func userShell(t *testing.T) *harness.Console {
	t.Helper()
	shell := harness.Command(t, testenv.Need(t, "dash"), "-i").Env("PS1=user> ", "G="+harness.Binary(t))
	return shell.Dir(t.TempDir()).OnTerminal().Expect("user> ")
}

func TestPTYGetsKeysModesAndSizeOnAnyHost(t *testing.T) {
	t.Parallel()
	const script = `if [ $GORUN_RANK != 3 ]; then test -t 0 || echo no terminal; exit; fi
		trap 'echo interrupted' INT; trap 'echo not stopped' TSTP; trap 'stty size' WINCH
		test -t 0 -a -t 1 -a -t 2 && stty -a </dev/tty; echo ready
		until [ "$word" ]; do read word; done; echo got $word`
	for name, cmd := range map[string]*harness.Cmd{
		"here": harness.ShellRanks(t, 4, script), "remote": harness.NewTwoHosts(t).Shell(script),
	} {
		cmd.Flags("--pty", "--stdin", "3").Under("sh", "-c", `stty erase ^H; "$@" && stty erase ^?`, "sh")
		c := cmd.OnTerminal().Expect("rows 30; columns 100", "erase = ^H", "ready")
		c.Type(ctrlC).Expect("interrupted").Type(ctrlZ).Expect("not stopped").Resize(41, 133).Expect("41 133")
		result := c.Type("wordy\b\r").Expect("got word\r\n").Wait().WantStatus(0)
		if strings.Count(result.Stdout, "no terminal\r\n") != 3 {
			t.Errorf("%s: want three ranks without a terminal\n%s", name, result)
		}
	}
}

func TestPTYPassesEveryByteUnchanged(t *testing.T) {
	t.Parallel()
	var all []byte
	for b := range 256 {
		all = append(all, byte(b), '\r', '\n', '\n')
	}
	c := withPTY(t, fmt.Sprint("stty raw -echo; printf ready; exec head -c ", len(all))).
		Flags("--tag-output").OnTerminal()
	if shown := c.Expect("ready").Type(string(all)).Wait().WantStatus(0).Stdout; shown != "ready"+string(all) {
		t.Errorf("the terminal shows %q", shown)
	}
}

func TestPTYLeavesOtherOutputReadableAndLosesNone(t *testing.T) {
	t.Parallel()
	c := withPTY(t, "read go; exec seq 30000", "echo out; echo err >&2").
		Flags("--label", "--report-bindings").OnTerminal()
	result := c.Expect("gorun: ", "gorun: ").Type("\r").Wait().WantStatus(0)
	var numbers strings.Builder
	for n := range 30000 {
		fmt.Fprint(&numbers, n+1, "\r\n")
	}
	rest := regexp.MustCompile("(1: out|1: err|gorun: [^\r\n]*)\r\n").ReplaceAllString(result.Stdout, "")
	hasOthers := strings.Contains(result.Stdout, "1: out") && strings.Contains(result.Stdout, "1: err")
	if rest != "\r\n"+numbers.String() || !hasOthers {
		t.Errorf("the terminal shows %d bytes: %.500q", len(result.Stdout), result.Stdout)
	}
}

func TestPTYIsShownAlthoughOutputGoesToFiles(t *testing.T) {
	t.Parallel()
	cmd := withPTY(t, "echo own", "echo other").Flags("-o", "out.%t")
	if result := cmd.OnTerminal().Wait().WantStatus(0); result.Stdout != "own\r\n" {
		t.Errorf("want only rank 0 on the terminal\n%s", result)
	}
	for name, want := range map[string]string{"out.0": "own\r\n", "out.1": "other\n"} {
		if got, err := os.ReadFile(filepath.Join(cmd.Exec.Dir, name)); string(got) != want {
			t.Errorf("%s holds %q: %v", name, got, err)
		}
	}
}

func TestPTYGivesTheTerminalBackHoweverTheJobEnds(t *testing.T) {
	t.Parallel()
	const waits = "echo ready; exec sleep 1000"
	for name, c := range map[string]struct {
		cmd    *harness.Cmd
		end    func(*harness.Console)
		status int
		shown  string
	}{
		"the rank dies of Ctrl-C": {
			withPTY(t, waits), func(c *harness.Console) { c.Type(ctrlC) }, 130, "was killed by SIGINT",
		},
		"another rank fails": {
			withPTY(t, "echo ready; read go; touch fail; exec sleep 1000",
				"until [ -e fail ]; do sleep .02; done; exit 3"),
			func(c *harness.Console) { c.Type("\r") }, 3, "rank 1",
		},
		"gorun is signalled": {
			withPTY(t, waits), func(c *harness.Console) { c.Signal(syscall.SIGTERM) }, 143, "ended by SIGTERM",
		},
		"the user hangs up on a deaf rank": {
			withPTY(t, "trap '' HUP INT QUIT TERM; stty raw; "+waits).Flags("--grace", harness.Forever),
			func(c *harness.Console) { c.Type(strings.Repeat("x", 30000) + strings.Repeat(ctrlBackslash, 6)) },
			143, `ended by Ctrl-\`,
		},
		"Ctrl-C comes after the rank's exit": {
			withPTY(t, "echo ready", "exec sleep 1000"),
			func(c *harness.Console) { harness.Await(t, "the modes to be restored", c.Restored); c.Type(ctrlC) },
			130, "ended by SIGINT",
		},
	} {
		console := c.cmd.OnTerminal().Expect("ready")
		c.end(console)
		if result := console.Wait().WantStatus(c.status); !strings.Contains(result.Stdout, c.shown) {
			t.Errorf("%s: want %q\n%s", name, c.shown, result)
		}
	}
	withPTY(t, waits).Flags("--timeout", "0.2").OnTerminal().Wait().WantStatus(124)

	var agent int
	cmd := harness.NewTwoHosts(t).GorunOn(harness.HostB, "--pty", "sh", "-c", "echo $PPID >agent; "+waits)
	console := cmd.Dir(t.TempDir()).OnTerminal().Expect("ready")
	if _, err := fmt.Sscan(procfs.Text(filepath.Join(cmd.Exec.Dir, "agent")), &agent); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Kill(agent, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	console.Expect("lost " + harness.HostB).Wait().WantStatus(125)
}

func TestPTYTakesTheTerminalOnlyInTheForeground(t *testing.T) {
	t.Parallel()
	c := userShell(t)
	isRaw := func() bool { return !c.Restored() }
	c.Type(`$G --pty -np 1 sh -c 'echo rank $GORUN_RANK; read go; kill -TSTP $PPID; read w; echo got $w' &` + "\r")
	if c.Expect("rank 0"); isRaw() {
		t.Error("a job in the background has changed the modes")
	}
	c.Type("fg\r")
	harness.Await(t, "gorun to take the terminal", isRaw)
	if c.Type("\r").Expect("Stopped"); isRaw() {
		t.Error("a suspended job has kept the terminal")
	}
	c.Type("fg; exit\r")
	harness.Await(t, "gorun to take the terminal again", isRaw)
	c.Type("it\r").Expect("got it").Wait().WantStatus(0)
}

func TestPTYRunsAShellWithJobControl(t *testing.T) {
	t.Parallel()
	cmd := harness.OneRank(t, "--pty", testenv.Need(t, "bash"), "--norc").Env("PS1=rank> ", "HISTFILE=")
	c := cmd.OnTerminal().Expect("rank> ")
	c.Type(`sh -c 'echo $$ >pid; echo job $GORUN_SIZE; exec sleep 1000'` + "\r").Expect("job 1")
	c.Type(ctrlZ).Expect("Stopped", "rank> ").Type("bg; exit 7\r").Wait().WantStatus(7)
	pid := strings.TrimSpace(procfs.Text(filepath.Join(cmd.Exec.Dir, "pid")))
	if _, err := os.Stat("/proc/" + pid); err == nil {
		t.Errorf("the shell's job %q has outlived it", pid)
	}
}

func TestPTYSurvivesARankThatRedirectsItsStreams(t *testing.T) {
	t.Parallel()
	const script = `echo ready; exec </dev/null >/dev/null 2>&1; sleep .1
		read word </dev/tty; echo got $word >/dev/tty`
	withPTY(t, script).OnTerminal().Expect("ready").Type("it\r").Expect("got it").Wait().WantStatus(0)
}

func TestPTYTakesInputThatIsNoTerminal(t *testing.T) {
	t.Parallel()
	input := strings.Repeat("short\r\n", 2000) + strings.Repeat("long\x7f\x13\x15\x16", 3000) + "\n" +
		strings.Repeat("x", 4000) + "\nunfinished"
	result := withPTY(t, "test -t 0 && cat && cat && stty size").Stdin(input).Run().WantStatus(0)
	if result.Stdout != input+"24 80\n" {
		t.Errorf("of %d bytes, %d came back", len(input), len(result.Stdout))
	}
	harness.OneRank(t, "--pty", testenv.Need(t, "bash"), "--norc").Env("HISTFILE=").Stdin("(exit 5)\n").
		Run().WantStatus(5)
}

func TestPTYAsAKeyAndWhereItIsRefused(t *testing.T) {
	t.Parallel()
	harness.OneRank(t, "--config", harness.SaveJobFile(t, "pty = true"), "tty", "-s").Run().WantStatus(0)
	harness.OneRank(t, "--pty", "--stdin", "none", "true").Run().WantStatus(125).WantStderr("--pty", "--stdin none")
	for mode, cause := range map[string]string{"exec": "the launcher in front", "autotune": "unattended"} {
		harness.Gorun(t, mode, "--pty", "true").Run().WantStatus(125).WantStderr("--pty", cause)
	}
}
