package output

import (
	"bytes"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

// forward returns a pipe's writing end, its Reader, and the pieces that it emits.
// The pipe holds written before anything reads it.
func forward(t *testing.T, mode Mode, written string) (*os.File, *Reader, <-chan string) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { w.Close() })
	write(t, w, written)
	reader, pieces := NewReader(r), make(chan string)
	go func() {
		defer close(pieces)
		reader.Forward(func() Mode { return mode }, func(data []byte) { pieces <- string(data) })
	}()
	return w, reader, pieces
}

func write(t *testing.T, w *os.File, text string) {
	t.Helper()
	if _, err := w.WriteString(text); err != nil {
		t.Error(err)
	}
}

func want(t *testing.T, pieces <-chan string, expected string) {
	t.Helper()
	if got := <-pieces; got != expected {
		t.Fatalf("got the piece %q, want %q", got, expected)
	}
}

func TestPromptIsShownWhileThePipeIsOpen(t *testing.T) {
	_, _, pieces := forward(t, Prompts, "hello\nname? ")
	want(t, pieces, "hello\n")
	want(t, pieces, "name? ")
}

func TestLineCutByAFullBufferOutwaitsPrompts(t *testing.T) {
	line := strings.Repeat("x", block-4) + "\n"
	w, _, pieces := forward(t, Prompts, line+"cut")
	want(t, pieces, line)
	for range 2 { // a clock that runs as slowly as the Reader's own
		_, _, clock := forward(t, Prompts, "prompt")
		want(t, clock, "prompt")
	}
	write(t, w, " short\n")
	want(t, pieces, "cut short\n")
}

func TestOnlyWhatWasWrittenOverIsShownOfALineThatIsNoPrompt(t *testing.T) {
	w, _, pieces := forward(t, Lines, "10%\r20%\rdo")
	want(t, pieces, "10%\r20%\r")
	for range 2 {
		_, _, clock := forward(t, Prompts, "prompt")
		want(t, clock, "prompt")
	}
	write(t, w, "ne\n")
	want(t, pieces, "done\n")
}

func TestDrainDeliversWhatIsThereAndEnds(t *testing.T) {
	text := strings.Repeat("some words\n", 5000) + "last"
	_, reader, pieces := forward(t, Prompts, text)
	reader.Drain()
	var got strings.Builder
	for piece := range pieces {
		got.WriteString(piece)
	}
	if got.String() != text {
		t.Errorf("got %d bytes, want %d", got.Len(), len(text))
	}
}

func TestBytesArriveUnchangedInBoundedPieces(t *testing.T) {
	data := make([]byte, 5*maxLine) // ends in an endless line
	_, _ = rand.NewChaCha8([32]byte{}).Read(data[:maxLine])
	w, _, pieces := forward(t, Prompts, "")
	go func() {
		write(t, w, string(data))
		w.Close()
	}()
	var got []byte
	for piece := range pieces {
		if len(piece) > maxLine+maxRead {
			t.Errorf("%d bytes were held back", len(piece))
		}
		got = append(got, piece...)
	}
	if !bytes.Equal(got, data) {
		t.Errorf("got %d bytes that differ from the %d written", len(got), len(data))
	}
}
