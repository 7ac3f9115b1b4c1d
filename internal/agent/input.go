package agent

import (
	"os"
	"sync/atomic"

	"gorun/internal/protocol"
	"gorun/internal/queue"
	"gorun/internal/sys/process"
	"gorun/placement"
)

// input feeds one rank's standard input in the background, since the rank may never read.
type input struct {
	rank   placement.RankID
	inlet  inlet
	pieces *queue.Queue[protocol.Input]
	ended  atomic.Bool
}

// An inlet is the agent's end of a rank's input.
type inlet interface {
	// take passes a piece on, and reports whether more can follow.
	take(protocol.Input) (more bool)
	// close may be called more than once, and during take.
	close()
	// address says how another process can write to the inlet. It is empty if none can.
	address() protocol.Pipe
}

func newInput(rank placement.RankID, inlet inlet, up Uplink) *input {
	in := &input{rank: rank, inlet: inlet, pieces: queue.New[protocol.Input]()}
	go in.feed(up)
	return in
}

// feed writes each piece to the rank, and then asks for the next. Once the rank has closed its input it stops asking,
// so that the coordinator consumes no more of its own input.
func (in *input) feed(up Uplink) {
	defer in.close()
	for piece := range in.pieces.Out() {
		if !in.inlet.take(piece) {
			return
		}
		if len(piece.Data) > 0 {
			up.Report(protocol.InputTaken{})
		}
	}
}

// close may be called more than once.
func (in *input) close() {
	in.ended.Store(true)
	in.pieces.Discard()
	in.inlet.close()
}

type inputPipe struct{ file *os.File }

func (p inputPipe) take(piece protocol.Input) (more bool) {
	_, err := p.file.Write(piece.Data)
	return err == nil && !piece.Last
}

func (p inputPipe) close() { _ = p.file.Close() } // a pipe has nothing to flush

func (p inputPipe) address() (pipe protocol.Pipe) {
	pipe.Path, pipe.Inode = process.PipeAddress(p.file)
	return pipe
}
