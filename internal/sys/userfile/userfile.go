// Package userfile reads the files that users name.
package userfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's bytes, or an error as soon as there are more than limit.
func Read(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := readAll(file, limit+1)
	if err == nil && int64(len(data)) > limit {
		return nil, pastLimit(path, limit)
	}
	return data, err
}

// readAll reads a file up to most bytes. Where the file's size is known it allocates only once, which halves the
// memory.
func readAll(file *os.File, most int64) ([]byte, error) {
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return io.ReadAll(io.LimitReader(file, most))
	}
	buffer := bytes.NewBuffer(make([]byte, 0, min(info.Size(), most)+bytes.MinRead))
	_, err = buffer.ReadFrom(io.LimitReader(file, most))
	return buffer.Bytes(), err
}

// Text is like Read, for a file of text. The file is UTF-8 unless a byte-order mark says otherwise. The result's lines
// end in "\n", however they were saved. The limit also holds for the text's size as UTF-8.
func Text(path string, limit int64) (string, error) {
	data, err := Read(path, limit)
	if err != nil {
		return "", err
	}
	size := len(data)
	var source io.Reader = bytes.NewReader(data)
	if size > 0 && data[0] >= utf8.RuneSelf { // the file may start with a byte-order mark
		source = transform.NewReader(source, unicode.BOMOverride(transform.Nop))
		size += size / 2 // the most that UTF-16 grows by
	}
	var lines lineWriter
	lines.text.Grow(min(size, int(limit)+1))
	read, err := io.Copy(&lines, io.LimitReader(source, limit+1))
	switch text := lines.text.String(); {
	case read > limit:
		return "", pastLimit(path, limit)
	case strings.Contains(text, "\x00"):
		return "", fmt.Errorf("%s holds NUL bytes; save it as UTF-8 text", path)
	default:
		return text, err
	}
}

func pastLimit(path string, limit int64) error {
	return fmt.Errorf("%s is past the limit of %d MiB", path, limit>>20)
}

// A lineWriter turns "\r\n" and "\r" into "\n" as it collects a text, which saves a copy of the whole.
type lineWriter struct {
	text        strings.Builder
	afterReturn bool
}

func (w *lineWriter) Write(piece []byte) (int, error) {
	if !w.afterReturn && bytes.IndexByte(piece, '\r') < 0 {
		return w.text.Write(piece)
	}
	for _, b := range piece {
		if b == '\r' {
			w.text.WriteByte('\n')
		} else if b != '\n' || !w.afterReturn {
			w.text.WriteByte(b)
		}
		w.afterReturn = b == '\r'
	}
	return len(piece), nil
}

// Parse hands a file's Text to a parser.
func Parse[T any](path string, limit int64, parse func(path, text string) (T, error)) (result T, err error) {
	text, err := Text(path, limit)
	if err != nil {
		return result, err
	}
	return parse(path, text)
}
