package output

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gorun/internal/protocol"
	"gorun/placement"
)

func open(t *testing.T, ranks int, options Options) *Merger {
	t.Helper()
	plan := &placement.Plan{Nodes: make([]placement.PlannedNode, 1), Ranks: make([]placement.Rank, ranks)}
	m, err := Open(plan, Config{Options: options})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func toFiles(t *testing.T, pattern string) Redirection {
	t.Helper()
	parsed, err := ParseSlurm(pattern)
	if err != nil {
		t.Fatal(err)
	}
	return Redirection{Stdout: parsed}
}

func descriptors(t *testing.T) int {
	t.Helper()
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Fatal(err)
	}
	return len(entries)
}

func TestCopiesLeaveTheDescriptorsToRanksThatAreStarting(t *testing.T) {
	const ranks = 200
	dir := t.TempDir()
	before := descriptors(t)
	m := open(t, ranks, Options{Tag: HydraTag, OutputDir: dir, OutputFiles: toFiles(t, dir+"/out.%t")})
	m.files.room = ranks + 10
	writeAll := func(text string) {
		for rank := range placement.RankID(ranks) {
			m.Write(protocol.Output{Rank: rank, Data: []byte(text)})
		}
	}
	writeAll("early\n")
	if held := descriptors(t) - before; held > ranks {
		t.Errorf("%d files are open while the ranks start, so some are copies", held)
	}
	m.RanksStarted()
	writeAll("late\n")
	if held := descriptors(t) - before; held > m.files.room {
		t.Errorf("%d files are open, with room for %d", held, m.files.room)
	}
	if err := m.Close(); err != nil || descriptors(t) != before {
		t.Errorf("after Close: %v, with %d descriptors in place of %d", err, descriptors(t), before)
	}
	for rank := range ranks {
		for path, want := range map[string]string{
			fmt.Sprintf("out.%d", rank):             fmt.Sprintf("[%d] early\n[%[1]d] late\n", rank),
			fmt.Sprintf("1/rank.%03d/stdout", rank): "early\nlate\n",
			fmt.Sprintf("1/rank.%03d/stderr", rank): "",
		} {
			if got, err := os.ReadFile(filepath.Join(dir, path)); err != nil || string(got) != want {
				t.Fatalf("%s holds %q (%v), want %q", path, got, err, want)
			}
		}
	}
}

func TestTheReaderOfAFIFOGetsAllOfARanksOutput(t *testing.T) {
	const ranks = 4
	for name, options := range map[string]func(dir string) Options{
		"a copy":        func(dir string) Options { return Options{OutputDir: dir} },
		"a redirection": func(dir string) Options { return Options{OutputFiles: toFiles(t, dir+"/1/rank.%t/stdout")} },
	} {
		dir, read := t.TempDir(), make(chan string, ranks)
		for rank := range ranks {
			path := fmt.Sprintf("%s/1/rank.%d/stdout", dir, rank)
			if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
				t.Fatal(err)
			}
			if err := syscall.Mkfifo(path, 0o600); err != nil {
				t.Fatal(err)
			}
			go func() {
				text, _ := os.ReadFile(path) // what is missing shows a failure
				read <- string(text)
			}()
		}
		m := open(t, ranks, options(dir))
		m.files.room = 0
		for i := range placement.RankID(2 * ranks) {
			m.Write(protocol.Output{Rank: i % ranks, Data: []byte("line\n")})
		}
		if err := m.Close(); err != nil {
			t.Fatal(err)
		}
		for range ranks {
			if text := <-read; text != "line\nline\n" {
				t.Errorf("%s: a reader got %q", name, text)
			}
		}
	}
}

func TestNoFileIsTouchedAfterClose(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "out")
	m := open(t, 1, Options{OutputDir: dir, OutputFiles: toFiles(t, dir+"/%t")})
	if err := errors.Join(m.Close(), os.RemoveAll(dir)); err != nil {
		t.Fatal(err)
	}
	m.Write(protocol.Output{Rank: 0, Data: []byte("late\n")})
	m.Write(protocol.Output{Rank: 1, Data: []byte("spawned\n")})
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the directory is back: %v", err)
	}
}

func TestPrinterKeepsOrderAndNeverMakesItsCallerWait(t *testing.T) {
	reader, writer := io.Pipe() // a write blocks until it is read
	p := NewPrinter(func(message string) { fmt.Fprintln(writer, message) })
	p.Say("first")
	fmt.Fprintln(p, "second")
	p.Do(func() { writer.Close() })
	printed := p.Close()
	text, _ := io.ReadAll(reader)
	<-printed
	if got := strings.Fields(string(text)); fmt.Sprint(got) != "[first second]" {
		t.Errorf("printed %q", got)
	}
}
