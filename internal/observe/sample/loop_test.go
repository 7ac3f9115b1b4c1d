package sample

import (
	"slices"
	"testing"
	"time"
)

func TestReadersShareWalksAndKeepTheirPace(t *testing.T) {
	const ms, span = time.Millisecond, 100 * time.Second
	for _, pauses := range [][]time.Duration{
		{200 * ms}, {200 * ms, 200 * ms}, {35 * ms, 200 * ms}, {460 * ms, 280 * ms}, {200 * ms, 201 * ms, 5000 * ms},
	} {
		var readers []Reader
		for _, pause := range pauses {
			readers = append(readers, Reader{Pause: func(time.Duration) time.Duration { return pause }})
		}
		begun, walks, samples := time.Unix(0, 0), 0, map[*turn]int{}
		turns := newSchedule(readers, begun)
		for now := turns.next(); now.Sub(begun) <= span; now = turns.next() {
			walks++
			for _, reader := range turns.dueAt(now) {
				samples[reader]++
				reader.served(now, 0)
			}
		}
		if want := int(span / slices.Min(pauses)); walks != want {
			t.Errorf("pauses of %v take %d walks, and the shortest alone takes %d", pauses, walks, want)
		}
		for i, reader := range turns {
			if alone := int(span / pauses[i]); samples[reader] < alone || samples[reader] > alone+1 {
				t.Errorf("of pauses of %v, reader %d gets %d samples, and alone %d", pauses, i, samples[reader], alone)
			}
		}
	}
}
