package preload

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Linkage says whether a program can load the library. preload/loader.c decides the same for the programs that a rank
// starts.
type Linkage uint8

const (
	// Dynamic programs load the library.
	Dynamic Linkage = iota
	// Static programs ignore LD_PRELOAD, and hand it on to their children.
	Static
	// Foreign programs have another dynamic loader than gorun's, or are setuid or setgid, so that the loader drops the
	// library.
	Foreign
)

// LinkageOf returns the linkage of a program, or for a script that of its interpreter.
var LinkageOf = oncePerFile(func(path string) Linkage {
	if words := interpreterOf(path); len(words) > 0 {
		path = words[0]
	}
	switch loader, isELF := loaderOf(path); {
	case !isELF:
		return Dynamic
	case changesIdentity(path), loader != "" && !isOurLoader(loader):
		return Foreign
	case loader == "":
		return Static
	}
	return Dynamic
})

// oncePerFile caches a function's result by path, so that a file is not read again for each rank of a node.
func oncePerFile[T any](examine func(path string) T) func(path string) T {
	var known sync.Map
	return func(path string) T {
		answer, found := known.Load(path)
		if !found {
			answer = examine(path)
			known.Store(path, answer)
		}
		return answer.(T) //nolint:forcetypeassert // the only type that is stored
	}
}

// IsScript reports whether a file names its interpreter after "#!".
func IsScript(path string) bool { return len(interpreterOf(path)) > 0 }

// interpreterOf returns the words after "#!", if the file is a script.
func interpreterOf(path string) []string {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 256)) // as much as the kernel reads
	line, _, _ := strings.Cut(string(start), "\n")
	if command, isScript := strings.CutPrefix(line, "#!"); isScript {
		return strings.Fields(command)
	}
	return nil
}

func loaderOf(path string) (loader string, isELF bool) {
	file, err := elf.Open(path)
	if err != nil {
		return "", false
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			name, _ := io.ReadAll(io.LimitReader(segment.Open(), 4096)) // a damaged file fails at exec
			return string(bytes.TrimRight(name, "\x00")), true
		}
	}
	return "", true
}

func changesIdentity(path string) bool {
	var file unix.Stat_t
	return unix.Stat(path, &file) == nil && (file.Mode&unix.S_ISUID != 0 && int(file.Uid) != os.Getuid() ||
		file.Mode&unix.S_ISGID != 0 && int(file.Gid) != os.Getgid())
}

func isOurLoader(path string) bool {
	ourPath, _ := loaderOf("/proc/self/exe")
	ours, ourErr := os.Stat(ourPath)
	theirs, theirErr := os.Stat(path)
	return ourErr == nil && theirErr == nil && os.SameFile(ours, theirs)
}
