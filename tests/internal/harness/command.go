package harness

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// A Cmd is a command that has not started. It inherits only the variables that find programs and
// libraries, and has empty directories of its own, so that neither the caller's shell nor other tests affect it.
type Cmd struct {
	// Exec is the underlying command, for what the methods do not cover. A Stdout or Stderr
	// set here is not captured.
	Exec *exec.Cmd
	// TempDir and RuntimeDir are the command's TMPDIR and XDG_RUNTIME_DIR.
	TempDir, RuntimeDir string

	t testing.TB
}

// Gorun prepares a run of gorun.
func Gorun(t testing.TB, args ...string) *Cmd {
	t.Helper()
	return Command(t, Binary(t), args...)
}

// Command prepares a run of any program.
func Command(t testing.TB, program string, args ...string) *Cmd {
	t.Helper()
	c := &Cmd{Exec: exec.Command(program, args...), TempDir: ShortTempDir(t), RuntimeDir: ShortTempDir(t), t: t}
	c.Env("TMPDIR="+c.TempDir, "XDG_RUNTIME_DIR="+c.RuntimeDir)
	c.Env("GORACE=atexit_sleep_ms=0") // a race build otherwise takes a second to exit
	for _, name := range []string{"PATH", "HOME", "LD_LIBRARY_PATH", "GOCOVERDIR"} {
		if value, ok := os.LookupEnv(name); ok {
			c.Env(name + "=" + value)
		}
	}
	return c
}

// Env sets variables, each written NAME=VALUE.
func (c *Cmd) Env(variables ...string) *Cmd {
	c.Exec.Env = append(c.Exec.Env, variables...)
	return c
}

// Flags puts arguments before the others. Call it before Under.
func (c *Cmd) Flags(flags ...string) *Cmd {
	c.Exec.Args = slices.Insert(c.Exec.Args, 1, flags...)
	return c
}

// Then puts arguments after the others.
func (c *Cmd) Then(args ...string) *Cmd {
	c.Exec.Args = append(c.Exec.Args, args...)
	return c
}

// Stdin gives the command text to read.
func (c *Cmd) Stdin(text string) *Cmd {
	return c.StdinFrom(strings.NewReader(text))
}

// StdinFrom connects the command's standard input to a reader.
func (c *Cmd) StdinFrom(r io.Reader) *Cmd {
	c.Exec.Stdin = r
	return c
}

// Dir sets the working directory.
func (c *Cmd) Dir(dir string) *Cmd {
	c.Exec.Dir = dir
	return c
}

// AsOrdinaryUser has the command run as nobody if the caller is root, in a home of its own.
func (c *Cmd) AsOrdinaryUser() *Cmd {
	const nobody = 65534
	if os.Geteuid() == 0 {
		must(os.Chown(c.TempDir, nobody, nobody))
		must(os.Chown(c.RuntimeDir, nobody, nobody))
		user := &syscall.Credential{Uid: nobody, Gid: nobody}
		c.Exec.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: user}
	}
	return c.Env("HOME=" + c.TempDir).Dir(c.TempDir)
}

// Under puts another command in front of this one, as in Under("taskset", "-c", "2,3").
func (c *Cmd) Under(program string, args ...string) *Cmd {
	outer := exec.Command(program, append(args[:len(args):len(args)], c.Exec.Args...)...)
	c.Exec.Path, c.Exec.Args, c.Exec.Err = outer.Path, outer.Args, outer.Err
	return c
}

// Run runs the command to its end.
func (c *Cmd) Run() Result {
	c.t.Helper()
	return c.Start().Wait()
}

// Leftovers lists what is in the command's temporary and runtime directories.
func (c *Cmd) Leftovers() []string {
	var paths []string
	for _, dir := range []string{c.TempDir, c.RuntimeDir} {
		entries, err := os.ReadDir(dir)
		must(err)
		for _, entry := range entries {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// ShortTempDir is like t.TempDir, but its path does not hold the name of the test, which would make the paths of
// sockets too long.
func ShortTempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "t")
	must(err)
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	return dir
}
