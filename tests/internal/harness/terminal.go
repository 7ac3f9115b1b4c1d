package harness

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"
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
