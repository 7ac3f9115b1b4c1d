package sample

import (
	"bytes"
	"encoding/binary"
	"strconv"

	"golang.org/x/sys/unix"
)

// A directory is the entry of a process in /proc, or of a thread in /proc/PID/task.
type directory struct {
	id int
	// inode is new for each process that gets the pid. It can also change while a process lives.
	inode uint64
}

// directoriesIn returns the entries that are named by a number. Package os would need a system call for each inode,
// and several more for each listing.
func directoriesIn(path string) (found []directory) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	const lengthAt, nameAt = 16, 19 // in struct linux_dirent64, which starts with the inode
	var buffer [8192]byte
	for {
		n, _ := unix.Getdents(fd, buffer[:])
		if n <= 0 {
			return found
		}
		for rest := buffer[:n]; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[lengthAt:]):] {
			name, _, _ := bytes.Cut(rest[nameAt:], []byte{0})
			if id, err := strconv.Atoi(string(name)); err == nil {
				found = append(found, directory{id, binary.NativeEndian.Uint64(rest)})
			}
		}
	}
}
