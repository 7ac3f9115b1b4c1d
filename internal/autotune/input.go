package autotune

import (
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"sync"
)

const maxPipedBytes = 256 << 20

// An input gives every run the same standard input. It reads a pipe only as far as a run does, since a pipe that
// the program never reads may never end.
type input struct {
	source io.Reader
	// reading is held while source is read. guard is held while the other fields are used.
	reading, guard sync.Mutex
	kept           []byte
	ended          bool
}

// newInput takes nil for no input.
func newInput(source io.Reader) *input { return &input{source: source} }

// connect gives a child the input from its start.
func (in *input) connect(child *exec.Cmd) error {
	if in.source == nil {
		return nil
	}
	if file, isFile := in.source.(*os.File); isFile {
		if start, err := file.Seek(0, io.SeekCurrent); err == nil {
			return feed(child, io.NewSectionReader(file, start, math.MaxInt64-start))
		}
	}
	return feed(child, io.NewSectionReader(in, 0, math.MaxInt64))
}

// feed copies to a child's standard input. If Stdin were set instead, waiting for the child would also wait for a
// read that may never return.
func feed(child *exec.Cmd, from io.Reader) error {
	pipe, err := child.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(pipe, from) // a program need not read its input
		pipe.Close()
	}()
	return nil
}

// ReadAt returns as soon as it has any bytes.
func (in *input) ReadAt(into []byte, offset int64) (int, error) {
	if n, err := in.replay(into, offset); n > 0 || err != nil {
		return n, err
	}
	in.reading.Lock()
	defer in.reading.Unlock()
	if n, err := in.replay(into, offset); n > 0 || err != nil { // an earlier run's read has returned
		return n, err
	}
	n, err := in.source.Read(into)
	in.guard.Lock()
	defer in.guard.Unlock()
	in.kept = append(in.kept, into[:n]...)
	in.ended = err != nil || len(in.kept) > maxPipedBytes
	return n, err
}

func (in *input) replay(into []byte, offset int64) (int, error) {
	in.guard.Lock()
	defer in.guard.Unlock()
	n := copy(into, in.kept[offset:])
	if n == 0 && in.ended {
		return 0, io.EOF
	}
	return n, nil
}

// failure reports input that was cut short.
func (in *input) failure() error {
	in.guard.Lock()
	defer in.guard.Unlock()
	if len(in.kept) > maxPipedBytes {
		return fmt.Errorf("the piped input is past the limit of %d MiB; redirect it from a file", maxPipedBytes>>20)
	}
	return nil
}
