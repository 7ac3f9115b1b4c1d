package agent

import (
	"os"
	"sync/atomic"

	"gorun/internal/output"
	"gorun/internal/protocol"
	"gorun/placement"
)

// streams connects the ranks' standard streams to the uplink.
type streams struct {
	up       Uplink
	terminal *protocol.Terminal
	prompts  [2]protocol.Prompts // by stream
	// merged is set once other ranks write to the same streams, and usesMPI once a rank could spawn some.
	merged  atomic.Bool
	usesMPI *atomic.Bool
	readers []*output.Reader
	open    int           // readers whose end has not been received
	ended   chan struct{} // a value for each reader that ends
	stdin   *input        // nil unless a rank here reads the input
}

func newStreams(first protocol.Prepare, n *node) *streams {
	s := &streams{
		up: n.up, terminal: first.Terminal, prompts: first.Prompts, usesMPI: &n.usesMPI, ended: make(chan struct{}),
	}
	s.merged.Store(len(first.World.Members) > 1)
	return s
}

// input returns a rank's standard input, for the caller to close.
func (s *streams) input(rank placement.RankID, connected bool) (rankEnd *os.File, err error) {
	if !connected {
		return os.Open(os.DevNull)
	}
	rankEnd, ourEnd, err := os.Pipe()
	if err == nil {
		s.stdin = newInput(rank, ourEnd, s.up)
	}
	return rankEnd, err
}

// mode lets an unfinished line be seen only where it cannot tear, or where somebody may be waiting for it.
func (s *streams) mode(rank placement.RankID, stream protocol.Stream) func() output.Mode {
	prompts, stdin := s.prompts[stream], s.stdin
	mayAsk := prompts == protocol.PromptsOfInputRank && stdin != nil && stdin.rank == rank
	return func() output.Mode {
		switch merged := s.merged.Load(); {
		case !merged && !s.usesMPI.Load():
			return output.Bytes
		case !merged || prompts == protocol.PromptsOfAll || mayAsk && !stdin.ended.Load():
			return output.Prompts
		}
		return output.Lines
	}
}

// output returns one of a rank's outputs, for the caller to close.
func (s *streams) output(rank placement.RankID, stream protocol.Stream) (*os.File, error) {
	ourEnd, rankEnd, err := s.channel(stream)
	if err != nil {
		return nil, err
	}
	reader := output.NewReader(ourEnd)
	mode := s.mode(rank, stream)
	s.readers = append(s.readers, reader)
	s.open++
	go func() {
		reader.Forward(mode, func(data []byte) { s.up.Write(protocol.Output{Rank: rank, Stream: stream, Data: data}) })
		s.ended <- struct{}{}
	}()
	return rankEnd, nil
}

// channel is a terminal where a person is watching, since C's printf holds lines back from a pipe.
// A node has only a few thousand of those.
func (s *streams) channel(stream protocol.Stream) (ourEnd, rankEnd *os.File, err error) {
	if stream == protocol.Stdout && s.terminal != nil {
		if ourEnd, rankEnd, err = openTerminal(*s.terminal); err == nil {
			return ourEnd, rankEnd, nil
		}
	}
	return os.Pipe()
}

// drain delivers what has been written so far, and closes every pipe.
func (s *streams) drain() {
	if s.stdin != nil {
		s.stdin.close()
	}
	for _, reader := range s.readers {
		reader.Drain()
	}
	for ; s.open > 0; s.open-- {
		<-s.ended
	}
}
