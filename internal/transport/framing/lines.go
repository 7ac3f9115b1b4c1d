// Package framing carries a job's messages over the standard streams of ssh, srun or the like, which have
// already authenticated both ends.
//
// One srun serves many agents: it copies its input to each, and merges their output by lines, of
// which only short ones stay whole. And a login script may print anything, at any time.
// So a message travels as frames: marked lines of base64, with the name of the agent that they are from or for.
//
//	@gorun NAME !VERSION               the agent's greeting, which is the same in every release
//	@gorun NAME +NUMBER PART CHECKSUM  a part of a message
//	@gorun NAME .NUMBER PART CHECKSUM  its last part; an empty message is a heartbeat
//
// All else is noise, a frame with a wrong checksum included. Each name's frames are numbered, so a lost frame
// is noticed when the next one arrives, at the latest with the next heartbeat.
package framing

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"
	"strings"

	"gorun/internal/protocol"
	"gorun/internal/version"
)

const (
	// Everyone addresses all the agents of a channel.
	Everyone = "*"
	// Only is the name of an agent that has a channel to itself.
	Only = "-"

	// MaxFromAgent bounds a message from an agent.
	MaxFromAgent = 64 << 20
	// MaxToAgent bounds a message to an agent. A fence's data comes down from all nodes at once.
	MaxToAgent = 1 << 30

	mark    = "@gorun "
	maxLine = 1000
	// atomicWrite is PIPE_BUF: a write of up to this size is never interleaved with another writer's on a pipe.
	atomicWrite = 4096
	// checksumLength includes the space before it.
	checksumLength = 9
	// mostSpare bounds the buffer that a Reader keeps between messages.
	mostSpare = 2 << 20

	greetingLine, partLine, lastLine = '!', '+', '.'
)

// Version is what this build says in its greeting.
func Version() string { return version.String() + protocolSuffix }

var protocolSuffix = fmt.Sprint(", protocol ", protocol.Version)

// Compatible reports whether the version in a greeting speaks this build's protocol. Only the protocol's number is
// compared; the release before it is there for people to read.
func Compatible(version string) bool { return strings.HasSuffix(version, protocolSuffix) }

// Greeting returns an agent's first line. It starts with a newline, to end any line that a login script has left open.
func Greeting(name, version string) []byte {
	return fmt.Appendf(nil, "\n%s%s %c%s\n", mark, name, greetingLine, version)
}

func appendChecksum(to, text []byte) []byte {
	var sum [crc32.Size]byte
	binary.BigEndian.PutUint32(sum[:], crc32.ChecksumIEEE(text))
	return hex.AppendEncode(append(to, ' '), sum[:])
}

// A Message is what one agent says, or is told. An empty one is a heartbeat.
type Message struct {
	Name string
	Data []byte
}

// A Writer cuts messages into frames.
type Writer struct {
	out     io.Writer
	written map[string]uint64 // frames, by name
	lines   []byte
}

// NewWriter returns a writer for a channel. A channel must have only one, since the writer numbers its frames.
func NewWriter(out io.Writer) *Writer { return &Writer{out: out, written: map[string]uint64{}} }

// Write sends a message in writes that hold whole frames, so that noise can only fall between them.
func (w *Writer) Write(message Message) error {
	rest := message.Data
	for {
		rest = w.appendFrame(message.Name, rest)
		if len(rest) > 0 && len(w.lines)+maxLine <= atomicWrite {
			continue
		}
		_, err := w.out.Write(w.lines)
		w.lines = w.lines[:0]
		if err != nil || len(rest) == 0 {
			return err
		}
	}
}

// appendFrame takes as much of data as fits in a line.
func (w *Writer) appendFrame(name string, data []byte) (rest []byte) {
	start := len(w.lines)
	w.lines = append(append(append(w.lines, mark...), name...), ' ', lastLine)
	w.lines = append(strconv.AppendUint(w.lines, w.written[name], 10), ' ')
	w.written[name]++
	room := base64.StdEncoding.DecodedLen(maxLine - (len(w.lines) - start) - checksumLength - len("\n"))
	if len(data) > room {
		data, rest = data[:room], data[room:]
		w.lines[start+len(mark)+len(name)+1] = partLine
	}
	w.lines = base64.StdEncoding.AppendEncode(w.lines, data)
	w.lines = appendChecksum(w.lines, w.lines[start:])
	w.lines = append(w.lines, '\n')
	return rest
}

// A Line is what a Reader has learned from one greeting or frame.
type Line struct {
	Name string
	// Version is set by a greeting.
	Version string
	// Message is the whole message, if this frame was its last. It is valid until the next call of Next.
	Message []byte
	// Heartbeat says that the message was empty.
	Heartbeat bool
}

// A Reader puts messages together.
type Reader struct {
	lines   *bufio.Scanner
	limit   int
	wanted  func(name string) bool
	read    map[string]uint64 // frames, by name
	partial map[string][]byte
	// spare is the last message's buffer. Bulk output would otherwise keep the garbage collector running.
	spare []byte
}

// NewReader returns a reader of the messages whose name is wanted. A message of more than limit bytes is an error.
func NewReader(source io.Reader, limit int, wanted func(name string) bool) *Reader {
	lines := bufio.NewScanner(source)
	lines.Buffer(make([]byte, 32<<10), 0)
	lines.Split(scanLineEnds)
	return &Reader{lines, limit, wanted, map[string]uint64{}, map[string][]byte{}, nil}
}

// scanLineEnds is a bufio.SplitFunc for whole lines. Of a long line it keeps only enough of the end to hold a frame.
func scanLineEnds(data []byte, _ bool) (advance int, line []byte, err error) {
	if end := bytes.IndexByte(data, '\n'); end >= 0 {
		return end + 1, data[:end], nil
	}
	return max(len(data)-maxLine, 0), nil, nil
}

var (
	errDamaged = errors.New("a message was damaged or lost on its way; " +
		"check that no login script there reads its input or goes on printing")
	errTerminal = errors.New("the remote shell has a terminal, which changes what passes through; use ssh -T")
)

// Next returns after each frame, so that a long message shows its sender to be alive.
func (r *Reader) Next() (Line, error) {
	for r.lines.Scan() {
		frame := cutNoise(r.lines.Bytes())
		name, body, _ := bytes.Cut(bytes.TrimPrefix(frame, []byte(mark)), []byte(" "))
		switch {
		case len(body) == 0 || !r.wanted(string(name)):
		case body[0] != greetingLine:
			if isIntact(frame) && len(body) > checksumLength {
				return r.add(string(name), body[0], body[1:len(body)-checksumLength])
			}
		case r.read[string(name)] > 0: // too late for a greeting
		case bytes.HasSuffix(body, []byte("\r")):
			return Line{}, errTerminal
		default:
			return Line{Name: string(name), Version: string(body[1:])}, nil
		}
	}
	return Line{}, cmp.Or(r.lines.Err(), io.EOF)
}

// cutNoise returns a line from its last mark on, or nil.
func cutNoise(line []byte) (frame []byte) {
	for from := 0; ; {
		offset := bytes.Index(line[from:], []byte(mark))
		if offset < 0 {
			return frame
		}
		frame = line[from+offset:]
		from += offset + len(mark)
	}
}

func isIntact(frame []byte) bool {
	end := len(frame) - checksumLength
	return end > 0 && bytes.Equal(frame[end:], appendChecksum(make([]byte, 0, checksumLength), frame[:end]))
}

func (r *Reader) add(name string, kind byte, body []byte) (Line, error) {
	number, part, _ := bytes.Cut(body, []byte(" "))
	message, begun := r.partial[name]
	if !begun {
		message, r.spare = r.spare, nil
	}
	message, err := base64.StdEncoding.AppendDecode(message, part)
	switch {
	case err != nil || string(number) != strconv.FormatUint(r.read[name], 10):
		return Line{}, errDamaged
	case len(message) > r.limit:
		return Line{}, fmt.Errorf("a message is past the limit of %d MiB", r.limit>>20)
	}
	r.read[name]++
	if kind == partLine {
		r.partial[name] = message
		return Line{Name: name}, nil
	}
	delete(r.partial, name)
	if cap(message) <= mostSpare {
		r.spare = message[:0]
	}
	return Line{Name: name, Message: message, Heartbeat: len(message) == 0}, nil
}
