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
	pipe   *os.File
	pieces *queue.Queue[protocol.Input]
	ended  atomic.Bool
}

func newInput(rank placement.RankID, pipe *os.File, up Uplink) *input {
	in := &input{rank: rank, pipe: pipe, pieces: queue.New[protocol.Input]()}
	go in.feed(up)
	return in
}

// feed writes each piece to the rank, and then asks for the next. Once the rank has closed its input it stops asking,
// so that the coordinator consumes no more of its own input.
func (in *input) feed(up Uplink) {
	defer in.close()
	for piece := range in.pieces.Out() {
		if _, err := in.pipe.Write(piece.Data); err != nil || piece.Last {
			return
		}
		up.Report(protocol.InputTaken{})
	}
}

// close may be called more than once.
func (in *input) close() {
	in.ended.Store(true)
	in.pieces.Discard()
	_ = in.pipe.Close() // a pipe has nothing to flush
}

// address says how another process can open the pipe. It is empty once the pipe is closed.
func (in *input) address() (pipe protocol.Pipe) {
	pipe.Path, pipe.Inode = process.PipeAddress(in.pipe)
	return pipe
}
