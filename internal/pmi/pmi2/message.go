package pmi2

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/pmi/kvs"
)

// headerLength is the number of characters that give a message's length, and so bounds that at maxBody bytes.
const headerLength, maxBody = 6, 999_999

// threadField tells a threaded client which of its requests a response is for.
const threadField = "thrid" //nolint:misspell // the protocol's name

var (
	errBadLength = errors.New("a PMI-2 request that does not begin with its length")
	// Every response repeats the request's command and thread id, and so must have room for them.
	errLongName = fmt.Errorf("a PMI-2 request whose command or thread is past the limit of %d bytes", kvs.MaxValue)
)

// A request holds a message's NAME=VALUE fields. In a spawn request, each program's fields are kept apart.
type request struct {
	fields   kvs.Fields
	programs []kvs.Fields
}

func bodyLength(header []byte) (int, error) {
	length, err := strconv.Atoi(strings.TrimSpace(string(header)))
	if err != nil || length < 0 {
		return 0, errBadLength
	}
	return length, nil
}

func read(in io.Reader) (request, error) {
	header := make([]byte, headerLength)
	if _, err := io.ReadFull(in, header); err != nil {
		return request{}, err
	}
	length, err := bodyLength(header)
	if err != nil {
		return request{}, err
	}
	body := make([]byte, length)
	if _, err := io.ReadFull(in, body); err != nil {
		return request{}, err
	}
	return parse(string(body)), nil
}

// readRequest reads a message, and refuses one whose command or thread id is too long to repeat in the response.
func readRequest(in io.Reader) (request, error) {
	req, err := read(in)
	if max(len(req.fields["cmd"]), len(req.fields[threadField])) > kvs.MaxValue {
		return request{}, errLongName
	}
	return req, err
}

// parse splits a message at each ";". Within a value that character is doubled. No value holds a NUL, which can
// therefore stand in for the doubled ";" during the split.
func parse(body string) request {
	req := request{fields: kvs.Fields{}}
	current := req.fields
	for field := range strings.SplitSeq(strings.ReplaceAll(body, ";;", "\x00"), ";") {
		name, value, _ := strings.Cut(strings.ReplaceAll(field, "\x00", ";"), "=")
		if name == "subcmd" {
			current = kvs.Fields{}
			req.programs = append(req.programs, current)
		}
		current[name] = value
	}
	return req
}

// response returns the message that answers a request, which is a refusal if the fields do not fit.
func (r request) response(fields kvs.Fields) string {
	body := field("cmd", r.fields["cmd"]+"-response")
	if thread, found := r.fields[threadField]; found {
		body += field(threadField, thread)
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		body += field(name, fields[name])
	}
	if len(body) > maxBody {
		return r.response(refusal("the reply is too long"))
	}
	return fmt.Sprintf("%-*d%s", headerLength, len(body), body)
}

func refusal(reason string) kvs.Fields { return kvs.Fields{"rc": "-1", "errmsg": reason} }

func field(name, value string) string { return name + "=" + strings.ReplaceAll(value, ";", ";;") + ";" }
