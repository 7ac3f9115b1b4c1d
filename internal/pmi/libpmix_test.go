package pmi

import (
	"testing"

	"gorun/internal/rank/program"
)

func TestOpenMPIIsSoughtInPATHAsTheRanksSeeIt(t *testing.T) {
	p := program.Program{Dir: "/job", Env: []string{"PATH=env/bin::/usr/bin"}}
	if got, want := absolutePath(p), "/job/env/bin:/job:/usr/bin"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
