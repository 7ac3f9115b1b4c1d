package coordinator

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"os"

	"golang.org/x/sys/unix"

	"gorun/internal/protocol"
	"gorun/internal/sys/descriptor"
)

const (
	inputPieceSize, mostInputPieces = 64 << 10, 64
	// Once a rank has read bulkInput, a channel of its own is worth opening. A large job opens it sooner, since srun
	// copies the input to every node, and all copies together are to stay within mostCopied.
	bulkInput, mostCopied = 512 << 10, 16 << 20
)

// input reads the job's standard input. It reads further ahead the more the rank has taken: little is
// consumed for a rank that never reads, and one that does is not held up by the link's latency.
type input struct {
	source io.Reader
	// terminal is the user's, if the rank that gets the input has one of its own.
	terminal *terminal

	pieces chan protocol.Input
	taken  chan struct{} // gets one for each piece that has reached the rank
	failed chan error
	closed chan struct{}

	pending, mostPending int // pieces on their way
}

func newInput(source io.Reader) *input {
	return &input{
		source:      descriptor.InForeground{Reader: source},
		pieces:      make(chan protocol.Input),
		taken:       make(chan struct{}, mostInputPieces),
		failed:      make(chan error, 1),
		closed:      make(chan struct{}),
		mostPending: 1,
	}
}

func (in *input) close() { close(in.closed) }

// forward runs until the input ends, or close is called. openDirect may give a faster way to the rank, or nil.
func (in *input) forward(nodes int, openDirect func() io.WriteCloser) {
	if in.terminal != nil {
		go in.terminal.follow(in.pieces, in.closed)
	}
	ended, err := in.sendPieces(int64(min(bulkInput, mostCopied/nodes)))
	if !ended && in.awaitPending(0) {
		if direct := openDirect(); direct != nil {
			err = in.copyTo(direct)
		} else {
			_, err = in.sendPieces(math.MaxInt64)
		}
	}
	// nohup leaves an input that is open only for writing, to stand for an empty one.
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, unix.EBADF) {
		in.failed <- err
	}
	in.send(protocol.Input{Last: true})
}

// sendPieces stops once it has sent so many bytes.
func (in *input) sendPieces(limit int64) (ended bool, err error) {
	buffer := make([]byte, min(inputPieceSize, limit))
	for sent := int64(0); sent < limit; {
		if !in.awaitPending(in.mostPending - 1) {
			return true, nil
		}
		n, err := in.source.Read(buffer)
		if n > 0 {
			in.send(protocol.Input{Data: bytes.Clone(buffer[:n])})
		}
		if err != nil {
			return true, err
		}
		sent += int64(n)
	}
	return false, nil
}

func (in *input) send(piece protocol.Input) {
	select {
	case in.pieces <- piece:
		in.pending++
	case <-in.closed:
	}
}

// awaitPending waits until at most so many pieces are on their way. It returns false after close.
func (in *input) awaitPending(most int) bool {
	for in.pending > most {
		select {
		case <-in.taken:
			in.pending--
			in.mostPending = min(in.mostPending+1, mostInputPieces)
		case <-in.closed:
			return false
		}
	}
	select {
	case <-in.closed:
		return false
	default:
		return true
	}
}

func (in *input) copyTo(direct io.WriteCloser) error {
	_, err := io.Copy(direct, in.source)
	if errors.Is(err, unix.EPIPE) || errors.Is(err, os.ErrClosed) { // Close tells whether that is a failure
		err = nil
	}
	return cmp.Or(direct.Close(), err)
}
