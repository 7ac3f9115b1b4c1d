package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"gorun/internal/sys/environ"

	"golang.org/x/sys/unix"
)

// The ways in which a program, rather than the machine, can be at fault.
var (
	ErrNotFound      = errors.New("not found")
	ErrNotExecutable = errors.New("not executable")
)

// defaultPath is what execvp searches when PATH is not set.
const defaultPath = "/bin:/usr/bin"

// Find returns the file that a process with this environment and absolute working directory means
// by a program's name. Like mpirun, it tries the working directory after PATH.
func Find(name string, env []string, dir string) (string, error) {
	if strings.Contains(name, "/") {
		path := within(dir, name)
		return path, checkProgram(path)
	}
	failure := fmt.Errorf("%w in PATH or in %s", ErrNotFound, dir)
	for _, searched := range append(filepath.SplitList(searchPath(env)), dir) {
		path := within(dir, filepath.Join(searched, name))
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			continue
		}
		if unix.Access(path, unix.X_OK) == nil {
			return path, nil
		}
		if errors.Is(failure, ErrNotFound) {
			failure = fmt.Errorf("%w: no permission to run %s", ErrNotExecutable, path)
		}
	}
	return "", failure
}

func searchPath(env []string) string {
	if path, set := environ.Lookup(env, "PATH"); set {
		return path
	}
	return defaultPath
}

// within resolves a path against a directory. It does not clean the path, because "link/.." is not ".".
func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + strings.TrimPrefix(path, "./")
}

func checkProgram(path string) error {
	var info unix.Stat_t
	err := unix.Stat(path, &info)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ENOTDIR):
		return ErrNotFound
	case err == nil && info.Mode&unix.S_IFMT == unix.S_IFDIR:
		err = unix.EISDIR
	case err == nil:
		err = unix.Access(path, unix.X_OK)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotExecutable, err)
	}
	return nil
}

// blameProgram wraps an error from starting a program that Find has accepted in ErrNotFound or ErrNotExecutable, if the
// program is at fault.
func blameProgram(err error) error {
	var errno syscall.Errno
	errors.As(err, &errno)
	switch errno {
	case unix.ENOENT:
		return fmt.Errorf("its interpreter or loader was %w", ErrNotFound)
	case unix.ENOEXEC:
		return fmt.Errorf("%w: it is no program for this machine, and no script with a #! line", ErrNotExecutable)
	case unix.EACCES, unix.ETXTBSY, unix.ELIBBAD, unix.ELOOP, unix.E2BIG:
		return fmt.Errorf("%w: %w", ErrNotExecutable, err)
	default:
		return err
	}
}
