package preload

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// FileName is the library's name.
const FileName = "libgorun.so"

// Library returns the library's path, for LD_PRELOAD. The library is beside the executable in a tree that make has
// built, and in ../lib/gorun in an installation.
var Library = sync.OnceValues(func() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	bin := filepath.Dir(self)
	for _, dir := range []string{filepath.Join(bin, "../lib/gorun"), bin} {
		if path := filepath.Join(dir, FileName); unix.Access(path, unix.R_OK) == nil {
			return plainPath(path)
		}
	}
	return "", fmt.Errorf("there is no %s beside %s (`make` builds it)", FileName, self)
})

// EndsWithProcess reports whether the path from Library holds only for as long as this process lives.
func EndsWithProcess() bool {
	path, _ := Library()
	return strings.HasPrefix(path, "/proc/")
}

// plainPath avoids the characters that LD_PRELOAD has no way to quote, by naming the directory through a descriptor in
// /proc. The descriptor stays open in this process, even if the process execs the rank's program.
func plainPath(path string) (string, error) {
	if !strings.ContainsAny(path, " :$") {
		return path, nil
	}
	fd, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return "", fmt.Errorf("cannot open the directory of %s: %w", path, err)
	}
	return fmt.Sprintf("/proc/%d/fd/%d/%s", os.Getpid(), fd, FileName), nil
}
