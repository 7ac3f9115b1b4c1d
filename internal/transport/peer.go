package transport

import (
	"fmt"
	"sync"
	"sync/atomic"

	"gorun/internal/protocol"
	"gorun/internal/queue"
	"gorun/internal/transport/framing"
	"gorun/placement"
)

// A peer is one remote agent, as the coordinator knows it.
type peer struct {
	name   string
	node   placement.NodeID
	link   *link
	sink   Sink
	window int

	greeted, lost atomic.Bool
	missed        atomic.Int32

	mu            sync.Mutex
	decoder       framing.Decoder
	stopped, over bool
	// Each stream has a queue once it is used, so that a stall of one does not silence the other.
	streams [2]*queue.Queue[protocol.Output]
	writing sync.WaitGroup
}

func (p *peer) tick(conn Conn) {
	if p.missed.Add(1) != framing.Heartbeats+1 {
		return
	}
	reason := "it has been silent for"
	if !p.greeted.Load() {
		reason = "it did not answer within"
	}
	timeout := p.link.heartbeat * framing.Heartbeats
	p.lose(fmt.Sprintf("%s %.3g s (see --host-timeout)%s", reason, timeout.Seconds(), conn.Stderr()))
}

func (p *peer) receive(encoded []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.over {
		return
	}
	message, err := p.decoder.Decode(encoded)
	switch {
	case err != nil:
		p.giveUp("its agent's message makes no sense: " + err.Error())
	case message.Output != nil:
		p.write(*message.Output)
	default:
		p.report(message.Event)
	}
}

func (p *peer) report(event protocol.Event) {
	switch event.(type) {
	case protocol.Drained:
		p.finish()
		return
	case protocol.Stopped:
		p.stopped = true
	}
	p.sink.Report(p.node, event)
}

func (p *peer) write(piece protocol.Output) {
	if p.streams[piece.Stream] == nil {
		pieces := queue.New[protocol.Output]()
		p.streams[piece.Stream] = pieces
		p.writing.Go(func() { p.deliver(pieces.Out()) })
	}
	p.streams[piece.Stream].Put(piece)
}

// deliver writes an agent's output, and gives it credit for more. Credit goes in large amounts, since srun copies each
// such message to every agent.
func (p *peer) deliver(pieces <-chan protocol.Output) {
	written := 0
	for piece := range pieces {
		p.sink.Write(piece)
		written += len(piece.Data)
		if 2*written >= p.window {
			p.link.send(p.name, framing.ToAgent{Credit: &framing.Credit{Stream: piece.Stream, Bytes: written}})
			written = 0
		}
	}
}

// lose reports an agent as lost, unless it has finished.
func (p *peer) lose(reason string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.over {
		p.giveUp(reason)
	}
}

func (p *peer) giveUp(reason string) {
	p.lost.Store(true)
	p.sink.Report(p.node, protocol.Lost{Reason: reason})
	if !p.stopped {
		p.sink.Report(p.node, protocol.Stopped{})
	}
	p.finish()
}

// finish reports Drained once the output that has arrived is written.
func (p *peer) finish() {
	p.over = true
	for _, pieces := range p.streams {
		if pieces != nil {
			pieces.Close()
		}
	}
	go func() {
		p.writing.Wait()
		p.sink.Report(p.node, protocol.Drained{})
	}()
}
