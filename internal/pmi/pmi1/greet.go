package pmi1

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strconv"

	"gorun/internal/pmi/kvs"
)

// Greet reads how a program that has connected to PMI_PORT begins. identify returns the client with a PMI_ID, or nil.
//
// A program either names a known id and then sends "init", which is left for Serve, or asks for PMI-2, in which it will
// name its id. No line may be longer than the reader's buffer.
func Greet(in *bufio.Reader, out io.Writer, identify func(id int) *kvs.Client) (identified, wantsPMI2 bool) {
	s := session{in: in, out: out}
	line, err := in.ReadSlice('\n')
	if err != nil {
		return false, false
	}
	req := parse(string(line))
	if s.grantsPMI2(req) {
		return false, true
	}
	id, err := strconv.Atoi(req["pmiid"])
	if err != nil || req["cmd"] != "initack" {
		return false, false
	}
	if s.Client = identify(id); s.Client == nil {
		return false, false
	}
	s.send(fmt.Sprintf("cmd=initack\ncmd=set size=%d\ncmd=set rank=%d\ncmd=set debug=0", len(s.Nodes), s.Rank))
	return parse(peekLine(in))["cmd"] == "init", false
}

// peekLine returns the next line and leaves it unread. It returns "" if no whole line comes.
func peekLine(in *bufio.Reader) string {
	for length := 1; ; length++ {
		start, err := in.Peek(length)
		if err != nil {
			return ""
		}
		if line, whole := bytes.CutSuffix(start, []byte("\n")); whole {
			return string(line)
		}
	}
}
