package process

import (
	"fmt"
	"os"
	"syscall"

	"gorun/internal/sys/descriptor"
)

// PipeAddress returns what another of the user's processes needs to open one of this process's pipes: its path, and
// the inode that tells it from what may have taken that path since. It returns nothing once the pipe is closed.
func PipeAddress(pipe *os.File) (path string, inode uint64) {
	descriptor.Use(pipe, func(fd uintptr) {
		var status syscall.Stat_t
		if syscall.Fstat(int(fd), &status) == nil {
			path, inode = fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd), status.Ino
		}
	})
	return path, inode
}

// OpenPipe opens the pipe at an address that PipeAddress has returned. The inode is in decimal.
func OpenPipe(path, inode string, access int) (*os.File, error) {
	pipe, err := os.OpenFile(path, access|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if _, found := PipeAddress(pipe); fmt.Sprint(found) != inode {
		pipe.Close()
		return nil, fmt.Errorf("the pipe %s is closed", path)
	}
	return pipe, nil
}
