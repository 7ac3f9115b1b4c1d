package kept

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"gorun/internal/sys/userdir"
)

// maxBytes is several times the size of the file for the most CPUs that Linux supports.
const maxBytes = 4 << 20

// readPrivate reads a file, provided that only this user can have written it. The path is in a public directory, where
// anyone can have put anything.
func readPrivate(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || !userdir.IsPrivate(info) || info.Size() > maxBytes {
		return nil, fmt.Errorf("%s is not a small private file of this user's", path)
	}
	contents := make([]byte, info.Size())
	_, err = io.ReadFull(file, contents)
	return contents, err
}

// replace writes a file, and gives it its name only once it is complete, so that a process that is killed leaves no
// partial file. A reader may find no file for a moment, and if several processes write at once, any of them may win.
func replace(path string, contents []byte) error {
	file, err := os.OpenFile(filepath.Dir(path), os.O_WRONLY|unix.O_TMPFILE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(contents); err != nil {
		return err
	}
	_ = os.Remove(path) // if the old file stays, linking reports the failure
	unnamed := fmt.Sprint("/proc/self/fd/", file.Fd())
	if err := unix.Linkat(unix.AT_FDCWD, unnamed, unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
