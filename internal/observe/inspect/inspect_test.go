package inspect

import (
	"math"
	"os"
	"testing"

	"gorun/internal/observe/sample"
	"gorun/internal/observe/verify"
)

func TestAProcessThatStartsOrEndsIsNotHidden(t *testing.T) {
	const gone = math.MaxInt32
	hidden, starting := os.Getpid(), os.Getppid()
	var seen []verify.Process
	for _, pid := range []int{hidden, gone, hidden, gone, starting} {
		seen = append(seen, verify.Process{Process: sample.Process{Identity: sample.Identity{PID: pid}}})
	}
	if got := countHidden(seen); got != 1 {
		t.Errorf("got %d hidden processes, want 1", got)
	}
}
