// Package descriptor gives system calls the descriptor of an os.File or a socket, and finds inherited ones.
package descriptor

import "syscall"

// Use lends out a file's descriptor, which File.Fd would switch to blocking. It does nothing if the file is nil or
// closed.
func Use(file syscall.Conn, use func(fd uintptr)) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(use) // fails only on a closed file
	}
}
