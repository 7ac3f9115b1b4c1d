package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// A Checkpoint is a run of testdata/checkpoint.c, whose ranks write to one file what happens to them.
type Checkpoint struct {
	// Args is the ranks' command.
	Args  []string
	t     testing.TB
	log   string
	ranks int
}

// CheckpointProgram builds testdata/checkpoint.c.
func CheckpointProgram(t testing.TB) string {
	t.Helper()
	return Compile(t, "gcc", "tests/testdata/checkpoint.c")
}

// NewCheckpoint prepares a run whose ranks need this many seconds to save their state once they are told to end.
func NewCheckpoint(t testing.TB, ranks, seconds int) Checkpoint {
	t.Helper()
	log := filepath.Join(ShortTempDir(t), "log")
	return Checkpoint{[]string{CheckpointProgram(t), log, fmt.Sprint(seconds)}, t, log, ranks}
}

// Line returns Args as a line for a shell.
func (c Checkpoint) Line() string { return strings.Join(c.Args, " ") }

// Await waits until each rank has written a word, such as "ready" or "saved", to the file.
func (c Checkpoint) Await(word string) {
	c.t.Helper()
	Await(c.t, "each rank to say "+word, func() bool { return strings.Count(c.text(), word+"\n") >= c.ranks })
}

// AwaitSignal waits until each rank has had a signal.
func (c Checkpoint) AwaitSignal(sig syscall.Signal) {
	c.t.Helper()
	c.Await(fmt.Sprint("signal ", int(sig)))
}

// WantOnceEach checks that each rank has had these signals, and no others.
func (c Checkpoint) WantOnceEach(signals ...syscall.Signal) {
	c.t.Helper()
	text := c.text()
	right := strings.Count(text, "signal ") == c.ranks*len(signals)
	for _, sig := range signals {
		right = right && strings.Count(text, fmt.Sprintf("signal %d\n", sig)) == c.ranks
	}
	if !right {
		c.t.Errorf("want each of %d ranks to get the signals %d once:\n%s", c.ranks, signals, text)
	}
}

func (c Checkpoint) text() string {
	text, _ := os.ReadFile(c.log) // the file is absent until the first rank writes to it
	return string(text)
}
