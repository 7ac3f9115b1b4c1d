package output

import (
	"bytes"

	"gorun/internal/protocol"
	"gorun/placement"
)

// A labeler puts a prefix before each line of one stream.
type labeler struct {
	prefix LabelFunc
	// midLine is set while the latest line is unfinished, and last is the rank that wrote it.
	midLine bool
	last    placement.RankID
	buffer  []byte
}

// label returns a piece with its prefixes, valid until the next call.
func (l *labeler) label(piece protocol.Output) []byte {
	if l.prefix == nil {
		return piece.Data
	}
	l.buffer = l.buffer[:0]
	if l.midLine && l.last != piece.Rank { // or this text would bear another rank's label
		l.buffer = append(l.buffer, '\n')
		l.midLine = false
	}
	prefix := l.prefix(piece.Rank, piece.Stream == protocol.Stderr)
	for line := range bytes.Lines(piece.Data) {
		if !l.midLine {
			l.buffer = append(l.buffer, prefix...)
		}
		l.buffer = append(l.buffer, line...)
		l.midLine = line[len(line)-1] != '\n'
	}
	l.last = piece.Rank
	return l.buffer
}
