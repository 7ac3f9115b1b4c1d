package coordinator

import (
	"bytes"
	"io"
	"testing"
)

type directBuffer struct{ bytes.Buffer }

func (*directBuffer) Close() error { return nil }

func TestInputLeavesTheSharedChannelSoonerInALargerJob(t *testing.T) {
	text := bytes.Repeat([]byte("0123456789"), 100_000)
	for nodes, wantShared := range map[int]int{2: 512 << 10, 1024: 16 << 10, 8192: 2 << 10} {
		in, direct := newInput(bytes.NewReader(text)), &directBuffer{}
		go in.forward(nodes, func() io.WriteCloser { return direct })
		var shared []byte
		for piece := <-in.pieces; !piece.Last; piece = <-in.pieces {
			shared = append(shared, piece.Data...)
			in.taken <- struct{}{}
		}
		if len(shared) != wantShared || !bytes.Equal(append(shared, direct.Bytes()...), text) {
			t.Errorf("%d nodes: %d bytes went by the shared channel and %d directly", nodes, len(shared), direct.Len())
		}
	}
}
