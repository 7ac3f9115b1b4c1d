package stack

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// framesOf reads "function/module ...".
func framesOf(text string) (frames []Frame) {
	for word := range strings.FieldsSeq(text) {
		function, module, _ := strings.Cut(word, "/")
		frames = append(frames, Frame{Function: function, Module: module})
	}
	return frames
}

func TestFoldKeepsTheCallsThatTheProgramMade(t *testing.T) {
	const start = "_start/a __libc_start_main@@GLIBC_2.34/libc.so.6 /libc.so.6 "
	for stack, want := range map[string]string{
		start + "main/a PMPI_Recv/libmpi.so.40 poll/libfabric.so.1 read/libc.so.6": "[main MPI_Recv]",
		start + "/a /a __sleep/libc.so.6 nanosleep/libc.so.6":                      "[main a sleep]",
		"main/a __m_MOD_f/a pmpi_wait_/libmpichfort.so.12 PMPI_Wait/libmpich.so":   "[main m::f MPI_Wait]",
		"main/a ompi_comm_dup_f/libmpi_mpifh.so.40":                                "[main MPI_Comm_dup]",
		"main/a MPI_Reduce/libmpi.so.40 op/libmpi.so.40 add/a":                     "[main MPI_Reduce add]",
		"main/a mpi_setup/a PMPI_Init/a MPIR_Init/a":                               "[main mpi_setup MPI_Init]",
		"clone3/libc.so.6 start_thread/libc.so.6 work/a qsort/libc.so.6 less/a":    "[work qsort less]",
	} {
		if got := fmt.Sprint(Fold(framesOf(stack))); got != want {
			t.Errorf("%s folds to %s, want %s", stack, got, want)
		}
	}
}

func snapshotOf(stacks ...string) Snapshot {
	var parts []Snapshot
	for id, text := range stacks {
		rank := RankState{ID: id, Host: "n", PID: 10 + id, Program: "a", State: "running"}
		parts = append(parts, Snapshot{Groups: []Group{{framesOf(text), []RankState{rank}}}})
	}
	slices.Reverse(parts)
	return Merge(parts...)
}

func TestTheRarestBranchIsMarked(t *testing.T) {
	for want, stacks := range map[string][]string{
		"main ranks 0-1 | └─ f ranks 0-1":                                      {"main f", "main f"},
		"main ranks 0-1 | ├─ f rank 0 on n, pid 10 | └─ g rank 1 on n, pid 11": {"main f", "main g"},
		"main ranks 0-4 | ├─ f ranks 0,2-3 | └─ g ranks 1,4 <- only these ranks": {
			"main f", "main g", "main f", "main f", "main g"},
		"main ranks 0-2 | ├─ MPI_Send ranks 0,2 | └─ (here) rank 1 on n, pid 11 <- only this rank": {
			"main MPI_Send", "main", "main MPI_Send"},
		"main ranks 0-1 | a: running rank 2 on n, pid 12": {"main", "main", ""},
		"?[2J rank 0 on n, pid 10":                        {"\x1b[2J"},
	} {
		got := strings.Join(strings.Fields(strings.Join(snapshotOf(stacks...).Lines(), " | ")), " ")
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestOnlyCallsThatLookAlikeNameTheirCallersLine(t *testing.T) {
	calling := func(id, line int, function string) Snapshot {
		frames := []Frame{{Function: "main", File: "a.c", Line: line}, {Function: function}}
		return Snapshot{Groups: []Group{{frames, []RankState{{ID: id, Host: "n", PID: 10 + id}}}}}
	}
	lines := Merge(calling(0, 3, "f"), calling(1, 4, "f"), calling(2, 5, "g")).Lines()
	const want = "main a.c:3,4,5 ranks 0-2 ├─ f (from line 3) rank 0 on n, pid 10 " +
		"├─ f (from line 4) rank 1 on n, pid 11 └─ g rank 2 on n, pid 12"
	if got := strings.Join(strings.Fields(strings.Join(lines, " ")), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestALongTreeIsCutButKeepsItsMark(t *testing.T) {
	deep := strings.Repeat("f ", 2*mostRows)
	lines := snapshotOf(deep+"g", deep+"g", deep+"h").Lines()
	if len(lines) != mostRows+2 || !strings.HasSuffix(lines[mostRows+1], "rank 2 on n, pid 12   <- only this rank") {
		t.Errorf("got %d lines, which end in %q", len(lines), lines[len(lines)-1])
	}
}
