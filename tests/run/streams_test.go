package run

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gorun/internal/sys/procfs"
	"gorun/tests/internal/harness"
)

func TestLaunchKeepsLinesWholeAndInOrder(t *testing.T) {
	t.Parallel()
	// Left alone, seq writes in blocks that end in the middle of a line.
	wantWholeLines(t, "env")
	wantWholeLines(t, "stdbuf -oL")
}

func wantWholeLines(t *testing.T, buffering string) {
	t.Helper()
	const ranks, lines = 8, 20000
	result := harness.ShellRanks(t, ranks, `exec `+buffering+` seq -f "rank $GORUN_RANK line %g" $1`,
		strconv.Itoa(lines)).Run().WantStatus(0)
	var counts [ranks]int
	for line := range strings.Lines(result.Stdout) {
		var rank, number int
		_, err := fmt.Sscanf(line, "rank %d line %d\n", &rank, &number)
		if err != nil || rank >= ranks || number != counts[rank]+1 {
			t.Fatalf("got %q after %v lines", line, counts)
		}
		counts[rank]++
	}
	if slices.Min(counts[:]) != lines {
		t.Errorf("got %v lines, want %d from each rank", counts, lines)
	}
}

func TestLaunchGivesInputToRankZero(t *testing.T) {
	t.Parallel()
	data := make([]byte, 50<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for _, ranks := range []int{1, 3} {
		result := harness.ShellRanks(t, ranks, `[ $GORUN_RANK = 0 ] && exec cat; ! read line`).Stdin(string(data)).Run()
		if result.Status != 0 || result.Stdout != string(data) {
			t.Errorf("%d ranks: status %d, and %d bytes for the %d sent\n%s", ranks, result.Status, len(result.Stdout),
				len(data), result.Stderr)
		}
	}
}

func TestLaunchEndsWhenOutputFails(t *testing.T) {
	t.Parallel()
	closed := harness.ShellRanks(t, 2, "exec yes").Under("sh", "-c", `{ "$@"; echo status $? >&2; } | head -1`, "sh")
	result := closed.Run().WantStderr("status 141")
	if len(closed.Leftovers()) > 0 {
		t.Errorf("left %q\n%s", closed.Leftovers(), result)
	}
	full := harness.ShellRanks(t, 2, "exec yes").Under("sh", "-c", `exec "$@" >/dev/full`, "sh")
	full.Run().WantStatus(125).WantStderr("no space left")
}

func TestLaunchSaysWhenItCutsOffBackgroundOutput(t *testing.T) {
	t.Parallel()
	result := harness.ShellRanks(t, 2, "sleep 600 & echo done").Run().WantStatus(0).WantStderr("background processes")
	result.WantLines("done", "done")
}

func TestAPromptShowsBeforeItsLineEnds(t *testing.T) {
	t.Parallel()
	for _, ranks := range []int{1, 2} {
		answer, typing := io.Pipe()
		job := harness.ShellRanks(t, ranks, `[ $GORUN_RANK = 0 ] || exit 0; printf 'name? '; read name; printf $name`).
			StdinFrom(answer).Start()
		job.AwaitStdout("name? ", 1)
		fmt.Fprintln(typing, "x")
		typing.Close()
		result := job.Wait().WantStatus(0)
		if result.Stdout != "name? x" {
			t.Errorf("want no byte added\n%s", result)
		}
	}
}

func TestAStalledReaderHoldsTheRanksBack(t *testing.T) {
	t.Parallel()
	const ranks, size = 125, 4e6 // many, since each has a buffer
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	const script = `head -c $1 /dev/zero & echo $! >>"$2"; wait; echo finished >&2`
	writers := filepath.Join(t.TempDir(), "writers")
	cmd := harness.ShellRanks(t, ranks, script, fmt.Sprint(int(size)), writers)
	cmd.Exec.Stdout = writer
	job := cmd.Start()
	writer.Close()
	// While data still moves, a writer or one of gorun's threads is runnable.
	harness.Await(t, "the output to stall", func() bool {
		text, _ := os.ReadFile(writers)
		ids := strings.Fields(string(text))
		if len(ids) < ranks {
			return false
		}
		for _, thread := range procfs.Threads(job.PID()) {
			ids = append(ids, strconv.Itoa(thread))
		}
		return !slices.ContainsFunc(ids, func(id string) bool { return !inState(id, 'S') && !processEnded(id) })
	})
	if strings.Contains(job.Stderr(), "finished") {
		t.Error("a rank did not wait for the reader")
	}
	if peak := job.PeakKiB(); peak > 100<<10 && !harness.RaceEnabled() {
		t.Errorf("gorun grew to %d KiB", peak)
	}
	if n, _ := io.Copy(io.Discard, reader); n != ranks*size {
		t.Errorf("%d bytes arrived", n)
	}
	job.Wait().WantStatus(0)
}

func TestASlowReaderGetsAllThatFinishedRanksWrote(t *testing.T) {
	t.Parallel()
	// The reader's pause begins when the rank ends, and outlasts gorun's wait for background processes.
	const slowly = `"$@" | { until [ -e finished ]; do sleep 0.05; done; sleep 1.5; wc -c; }`
	result := harness.Gorun(t, "-np", "1", "sh", "-c", "head -c 100000 /dev/zero; : >finished").
		Under("sh", "-c", slowly, "sh").Dir(t.TempDir()).Run().WantMessages(0)
	result.WantLines("100000")
}

func TestStdinGoesToTheChosenRank(t *testing.T) {
	t.Parallel()
	for choice, want := range map[string][]string{"1": {"0:", "1:text"}, "none": {"0:", "1:"}} {
		result := harness.ShellRanks(t, 2, `echo $GORUN_RANK:$(cat)`).Flags("--stdin", choice).Stdin("text").Run()
		result.WantStatus(0).WantLines(want...)
	}
	for bad, cause := range map[string]string{
		"2": "the last rank is 1", "all": `"all" is not a rank`, "-1": `"-1" is not a rank`,
	} {
		harness.ShellRanks(t, 2, "true").Flags("--stdin", bad).Run().WantStatus(125).WantStderr(cause)
	}
}

func TestRanksReadAndWriteATerminal(t *testing.T) {
	t.Parallel()
	screen, terminal := harness.Terminal(t)
	cmd := harness.Gorun(t, "-np", "1", "sh", "-c", `read word; [ -t 1 ] && echo "got $word"`).StdinFrom(terminal)
	cmd.Exec.Stdout, cmd.Exec.SysProcAttr = terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	job := cmd.Start()
	terminal.Close()
	fmt.Fprintln(screen, "word")
	shown, _ := io.ReadAll(screen) // a terminal's end is the error EIO
	job.Wait().WantStatus(0)
	if string(shown) != "word\r\ngot word\r\n" {
		t.Errorf("the terminal shows %q", shown)
	}
}

func TestLinesAreLabelledAndKept(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	result := harness.ShellRanks(t, 2, `echo a; printf b$GORUN_RANK; echo c >&2`).
		Flags("--tag-output", "--output-filename", dir).Run().WantStatus(0)
	result.WantLines("[1,0]<stdout>:a", "[1,0]<stdout>:b0", "[1,1]<stdout>:a", "[1,1]<stdout>:b1")
	result.WantStderr("[1,0]<stderr>:c\n", "[1,1]<stderr>:c\n")
	for path, want := range map[string]string{
		"rank.0/stdout": "a\nb0", "rank.1/stdout": "a\nb1", "rank.1/stderr": "c\n",
	} {
		if got, err := os.ReadFile(filepath.Join(dir, "1", path)); string(got) != want {
			t.Errorf("%s holds %q, want %q: %v", path, got, want, err)
		}
	}
	stamped := harness.ShellRanks(t, 1, "echo a").Flags("--timestamp-output").Run().WantStatus(0)
	if _, err := time.Parse("[2006-01-02T15:04:05.000] a\n", stamped.Stdout); err != nil {
		t.Error(err)
	}
	refused := harness.ShellRanks(t, 1, "echo ran").Flags("--output-filename", os.DevNull).Run().WantStatus(125).
		WantStderr("for the ranks' output", "not a directory")
	if refused.Stdout != "" {
		t.Errorf("a rank ran\n%s", refused)
	}
}

func TestALineStaysWholeWhileItsWriterPauses(t *testing.T) {
	t.Parallel()
	// Rank 1 writes while rank 0 is in the middle of its line, for longer than a prompt would wait.
	const script = `if [ $GORUN_RANK = 0 ]; then printf 'first '; : >begun; until [ -e done ]; do sleep 0.05; done
		echo half; else until [ -e begun ]; do sleep 0.05; done; sleep 0.5; echo other; sleep 0.1; : >done; fi`
	for _, redirect := range []string{`"$@" >log; cat log`, `"$@" </dev/null`, `"$@" <"$(command -v sh)"`} {
		result := harness.ShellRanks(t, 2, script).StdinFrom(openInput(t)).Under("sh", "-c", redirect, "sh").
			Dir(t.TempDir())
		result.Run().WantStatus(0).WantLines("first half", "other")
	}
}

// openInput returns an input that brings nothing, and does not end.
func openInput(t *testing.T) *os.File {
	t.Helper()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { reader.Close(); writer.Close() })
	return reader
}
