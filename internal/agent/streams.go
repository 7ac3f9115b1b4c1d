package agent

import (
	"cmp"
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

// connect returns a rank's three streams, for the caller to close even after an error. The caller also calls
// exited once the rank has. The pty is for the rank that reads the input, and may be nil.
func (s *streams) connect(
	rank placement.RankID, readsInput bool, pty *protocol.PTY,
) (files [3]*os.File, exited func(), err error) {
	if !readsInput || pty == nil {
		stdin, stdinErr := s.input(rank, readsInput)
		stdout, stdoutErr := s.output(rank, protocol.Stdout)
		stderr, stderrErr := s.output(rank, protocol.Stderr)
		return [3]*os.File{stdin, stdout, stderr}, func() {}, cmp.Or(stdinErr, stdoutErr, stderrErr)
	}
	terminal, rankEnd, err := openOwnTerminal(*pty)
	if err != nil {
		return files, nil, err
	}
	s.stdin = newInput(rank, terminal, s.up)
	s.forward(terminal.ourEnd, protocol.Output{Rank: rank, FromPTY: true}, func() output.Mode { return output.Bytes })
	return [3]*os.File{rankEnd, rankEnd, rankEnd}, terminal.close, nil
}

func (s *streams) input(rank placement.RankID, connected bool) (rankEnd *os.File, err error) {
	if !connected {
		return os.Open(os.DevNull)
	}
	rankEnd, ourEnd, err := os.Pipe()
	if err == nil {
		s.stdin = newInput(rank, inputPipe{ourEnd}, s.up)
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

func (s *streams) output(rank placement.RankID, stream protocol.Stream) (*os.File, error) {
	ourEnd, rankEnd, err := s.channel(stream)
	if err != nil {
		return nil, err
	}
	s.forward(ourEnd, protocol.Output{Rank: rank, Stream: stream}, s.mode(rank, stream))
	return rankEnd, nil
}

// forward sends what arrives in pieces like the given one, until drain or the last writer's end.
func (s *streams) forward(ourEnd *os.File, piece protocol.Output, mode func() output.Mode) {
	reader := output.NewReader(ourEnd)
	s.readers = append(s.readers, reader)
	s.open++
	go func() {
		reader.Forward(mode, func(data []byte) {
			piece.Data = data
			s.up.Write(piece)
		})
		s.ended <- struct{}{}
	}()
}

// channel opens a pseudo-terminal if a person is watching the output, since C's printf holds lines back from a pipe.
// It opens a pipe otherwise, and also if the node has run out of its few thousand pseudo-terminals.
func (s *streams) channel(stream protocol.Stream) (ourEnd, rankEnd *os.File, err error) {
	if stream == protocol.Stdout && s.terminal != nil {
		if ourEnd, rankEnd, err = openTerminal(*s.terminal, passOutputUnchanged); err == nil {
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
