package agent

import (
	"errors"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gorun/internal/protocol"
)

func TestATerminalIsReadWithDeadlinesAndIsNotInherited(t *testing.T) {
	ourEnd, rankEnd, err := openTerminal(protocol.Terminal{Rows: 24, Columns: 80}, passOutputUnchanged)
	if err != nil {
		t.Fatal(err)
	}
	defer ourEnd.Close()
	defer rankEnd.Close()
	flags := func(file *os.File, kind int) (flags int) {
		raw, err := file.SyscallConn()
		if err != nil {
			t.Fatal(err)
		}
		controlErr := raw.Control(func(fd uintptr) { flags, err = unix.FcntlInt(fd, kind, 0) })
		if err := errors.Join(controlErr, err); err != nil {
			t.Fatal(err)
		}
		return flags
	}
	if flags(ourEnd, unix.F_GETFD)&flags(rankEnd, unix.F_GETFD)&unix.FD_CLOEXEC == 0 {
		t.Error("an end would be left open in other ranks")
	}
	if flags(ourEnd, unix.F_GETFL)&unix.O_NONBLOCK == 0 {
		t.Fatal("the agent's end blocks")
	}
	if err := ourEnd.SetReadDeadline(time.Now().Add(time.Millisecond)); err != nil {
		t.Fatal(err)
	}
	if _, err := ourEnd.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a read past the deadline gave %v", err)
	}
	rankEnd.Fd() // as when the rank is started
	if flags(rankEnd, unix.F_GETFL)&unix.O_NONBLOCK != 0 {
		t.Error("the rank's writes would not wait for room")
	}
}
