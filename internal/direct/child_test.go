package direct

import (
	"slices"
	"testing"
)

func TestTheFirstFailureIsFoundHoweverItsMessageIsCut(t *testing.T) {
	const later = "srun: error: n[2-3]: tasks 2-3,5: Terminated\n"
	for said, want := range map[string]int{
		"srun: error: n1: task 1: Exited with exit code 3\n":                    3,
		"no newlinesrun: error: n1: task 0: Segmentation fault (core dumped)\n": 139,
		"srun: error: something else\nsrun: error: n1: task 0: Aborted\n":       134,
		"": 143,
	} {
		for size := 1; size <= len(said+later); size++ {
			var r failureReader
			for piece := range slices.Chunk([]byte(said+later), size) {
				_, _ = r.Write(piece)
			}
			if r.first != want {
				t.Fatalf("%q in pieces of %d: got %d, want %d", said, size, r.first, want)
			}
		}
	}
}
