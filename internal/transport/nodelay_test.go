package transport

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestAcknowledgingMakesTheCommandsSocketsSendAtOnce(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	socket, _ := listener.File()
	defer socket.Close()
	noDelay := func() bool {
		on, _ := unix.GetsockoptInt(int(socket.Fd()), unix.IPPROTO_TCP, unix.TCP_NODELAY)
		return on != 0
	}
	if noDelay() {
		t.Fatal("the socket has TCP_NODELAY from the start")
	}

	cmd := exec.Command("cat")
	cmd.ExtraFiles = []*os.File{socket}
	conn, err := startCommand(cmd, 0, "", func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Wait(true)
	defer conn.Close()
	var refused error
	gone := cmd.Process.WithHandle(func(pidfd uintptr) { _, refused = unix.PidfdGetfd(int(pidfd), -1, 0) })
	if !errors.Is(refused, unix.EBADF) {
		t.Skip("this system gives no access to a child's descriptors:", errors.Join(gone, refused))
	}

	srun, _ := conn.(*command)
	withoutDelays(srun).Acknowledge()
	for deadline := time.Now().Add(time.Minute); !noDelay(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the socket still holds short messages back")
		}
	}
}
