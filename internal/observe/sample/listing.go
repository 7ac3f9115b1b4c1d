package sample

import (
	"bytes"
	"encoding/binary"
	"strconv"

	"golang.org/x/sys/unix"
)

// A directory is a process's entry in /proc.
type directory struct {
	pid int
	// inode is new for each process that gets the pid. It can also change while a process lives.
	inode uint64
}

// listProcesses returns the entries in the order of their pids. Package os would need a system call for each inode.
func listProcesses() (found []directory) {
	proc, err := unix.Open("/proc", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(proc)
	const lengthAt, nameAt = 16, 19 // in struct linux_dirent64, which starts with the inode
	var buffer [8192]byte
	for {
		n, _ := unix.Getdents(proc, buffer[:])
		if n <= 0 {
			return found
		}
		for rest := buffer[:n]; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[lengthAt:]):] {
			name, _, _ := bytes.Cut(rest[nameAt:], []byte{0})
			if pid, err := strconv.Atoi(string(name)); err == nil {
				found = append(found, directory{pid, binary.NativeEndian.Uint64(rest)})
			}
		}
	}
}
