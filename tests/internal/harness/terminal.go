package harness

import (
	"cmp"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// Terminal returns the two ends of a pseudo-terminal: the test reads and types on screen, and gives terminal to a
// command. The caller closes terminal.
func Terminal(t testing.TB) (screen, terminal *os.File) {
	t.Helper()
	screen, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { screen.Close() })
	return screen, terminal
}

// AwaitText reads a screen until it has shown some text.
func AwaitText(t testing.TB, screen io.Reader, text string) {
	t.Helper()
	var shown strings.Builder
	for !strings.Contains(shown.String(), text) {
		if _, err := io.CopyN(&shown, screen, 1); err != nil {
			t.Fatalf("want %q on the terminal, which shows %q", text, &shown)
		}
	}
}

// A Console is a command that runs on a terminal of 30 rows and 100 columns, as a user would run it.
type Console struct {
	*Process
	screen *os.File
	before unix.Termios
	shown  transcript
	// seen is how much of what is shown Expect has passed.
	seen  int
	ended chan struct{}
}

// OnTerminal starts the command in a new session. Its streams are that session's terminal, unless they have been set.
func (c *Cmd) OnTerminal() *Console {
	c.t.Helper()
	screen, terminal := Terminal(c.t)
	defer terminal.Close()
	console := &Console{screen: screen, ended: make(chan struct{})}
	console.Resize(30, 100)
	console.before = console.Modes()
	c.Exec.Stdin = cmp.Or[io.Reader](c.Exec.Stdin, terminal)
	c.Exec.Stdout, c.Exec.Stderr = cmp.Or[io.Writer](c.Exec.Stdout, terminal), terminal
	c.Exec.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 2}
	console.Process = c.Start()
	go func() {
		defer close(console.ended)
		_, _ = io.Copy(&console.shown, screen) // a terminal's end is the error EIO
	}()
	return console
}

// Type presses keys.
func (c *Console) Type(keys string) *Console {
	_, err := c.screen.WriteString(keys)
	must(err)
	return c
}

// Expect waits for each text to be shown after the last.
func (c *Console) Expect(texts ...string) *Console {
	c.t.Helper()
	for _, text := range texts {
		find := func() int { return strings.Index(c.shown.String()[c.seen:], text) }
		poll(func() bool {
			select {
			case <-c.ended:
				return true
			default:
				return find() >= 0
			}
		})
		if find() < 0 {
			c.t.Fatalf("want %q after the first %d bytes on the terminal, which shows\n%s", text, c.seen, &c.shown)
		}
		c.seen += find() + len(text)
	}
	return c
}

// Resize changes the window's size.
func (c *Console) Resize(rows, columns uint16) *Console {
	must(pty.Setsize(c.screen, &pty.Winsize{Rows: rows, Cols: columns}))
	return c
}

// Modes returns the terminal's modes.
func (c *Console) Modes() unix.Termios {
	modes, err := unix.IoctlGetTermios(int(c.screen.Fd()), unix.TCGETS)
	must(err)
	return *modes
}

// Restored reports whether the modes are those that the terminal began with.
func (c *Console) Restored() bool { return c.Modes() == c.before }

// Wait waits for the command to end, and fails the test if it has left the modes changed. The result has all that the
// terminal has shown as its Stdout.
func (c *Console) Wait() Result {
	c.t.Helper()
	result := c.Process.Wait()
	<-c.ended
	result.Stdout = c.shown.String()
	if !c.Restored() {
		c.t.Errorf("the terminal's modes were %+v, and are left as %+v\n%s", c.before, c.Modes(), result)
	}
	return result
}
