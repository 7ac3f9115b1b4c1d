package procfs

import (
	"errors"
	"syscall"
)

// Text returns the contents of one of the kernel's files, or "" if it cannot be read. Every launch reads a dozen such
// files, and Text takes half the system calls of os.ReadFile, which also registers each with Go's poller.
func Text(path string) string {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer syscall.Close(fd)
	var text []byte
	var page [4096]byte
	for {
		switch n, err := syscall.Read(fd, page[:]); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return ""
		case n == 0:
			return string(text)
		default:
			text = append(text, page[:n]...)
		}
	}
}
