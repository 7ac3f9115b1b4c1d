package inspect

import (
	"math"
	"os"
	"testing"

	"gorun/internal/observe/verify"
)

func TestAProcessThatStartsOrEndsIsNotHidden(t *testing.T) {
	const gone = math.MaxInt32
	hidden, starting := os.Getpid(), os.Getppid()
	seen := []verify.Process{{PID: hidden}, {PID: gone}, {PID: hidden}, {PID: gone}, {PID: starting}}
	if got := countHidden(seen); got != 1 {
		t.Errorf("got %d hidden processes, want 1", got)
	}
}
