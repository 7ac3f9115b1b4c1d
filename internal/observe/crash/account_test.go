package crash

import (
	"syscall"
	"testing"
)

func TestAnAbortIsARanksOwnOnlyOutsideCommunication(t *testing.T) {
	death := death{status: syscall.WaitStatus(syscall.SIGABRT)}
	for caller, want := range map[string]bool{
		"/home/ada/cg": true, "/opt/mpi/lib/libpetsc.so.3": true,
		"/opt/lib/libmpi.so.40": false, "/usr/lib/libucs.so.0.0.0": false,
	} {
		record := &record{frames: []uint64{0x10, 0x20}, mappings: []mapping{
			{start: 0x10, end: 0x20, path: "/usr/lib/libc.so.6"}, {start: 0x20, end: 0x30, path: caller},
		}}
		if got := death.isOwn(record); got != want {
			t.Errorf("an abort from %s: got %t, want %t", caller, got, want)
		}
	}
	if death.isOwn(nil) {
		t.Error("an abort from nobody knows where counts as the rank's own")
	}
}
