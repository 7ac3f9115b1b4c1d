package pmi1

import (
	"bufio"
	"cmp"
	"errors"
	"strings"
)

// maxRequest is the length of the longest line, and of all the lines of a spawn, in bytes.
const maxRequest = 1 << 20

const tooLong = "a PMI-1 request of more than 1 MiB"

var errTooLong = errors.New("line_too_long")

// readLine returns the next line without its newline, or errTooLong.
func readLine(in *bufio.Reader) (string, error) {
	var line []byte
	for {
		piece, err := in.ReadSlice('\n')
		line = append(line, piece...)
		if len(line) > maxRequest {
			return "", errTooLong
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return strings.TrimSuffix(string(line), "\n"), err
		}
	}
}

// A request holds the NAME=VALUE fields of a line.
type request map[string]string

func (r request) name() string { return cmp.Or(r["cmd"], r["mcmd"]) }

// freeText lists the fields that may hold blanks, which clients do not escape. Such a field runs to the end of the
// line, so where a line has two, the later one must be cut off first, and comes first here.
var freeText = []string{"message", "value", "port", "service"}

// parse splits a line at blanks. A value may contain "=".
func parse(line string) request {
	req := request{}
	for _, name := range freeText {
		if before, text, found := strings.Cut(line, " "+name+"="); found {
			line, req[name] = before, text
		}
	}
	for field := range strings.FieldsSeq(line) {
		name, value, _ := strings.Cut(field, "=")
		req[name] = value
	}
	return req
}
