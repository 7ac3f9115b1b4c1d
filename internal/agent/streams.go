package agent

import (
	"os"
	"slices"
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
	// merged is set once several ranks write to the job's streams. usesMPI is set once a rank has initialized MPI,
	// after which it could spawn more ranks.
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

// mode lets an unfinished line be seen only if no other rank's output can get into it, or if it may be a prompt that
// somebody is waiting for.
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

// channel opens a pseudo-terminal if a person is watching the output, since C's printf holds lines back from a pipe.
// It opens a pipe otherwise, and also if the node has run out of its few thousand pseudo-terminals.
func (s *streams) channel(stream protocol.Stream) (ourEnd, rankEnd *os.File, err error) {
	if stream == protocol.Stdout && s.terminal != nil {
		if ourEnd, rankEnd, err = openTerminal(*s.terminal); err == nil {
			return ourEnd, rankEnd, nil
		}
	}
	return os.Pipe()
}

// hasWriter reports whether some process still holds one of the ranks' outputs open.
func (s *streams) hasWriter() bool {
	return s.open > 0 && slices.ContainsFunc(s.readers, (*output.Reader).HasWriter)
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
