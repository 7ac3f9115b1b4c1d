package hwloc

import (
	"strings"
	"testing"
)

func TestALevelTooWideForLibhwlocIsRefused(t *testing.T) {
	// This is past what FromSynthetic accepts, so that no machine is fast enough: it would take some minutes.
	_, err := buildInChild("pu:32768", 1)
	const want = "CPU time past the limit of 1 s: libhwloc is slow on a level of 32768 objects"
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}
