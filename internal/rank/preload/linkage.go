package preload

import (
	"io/fs"
	"os"
	"sync"
	"syscall"

	"gorun/internal/sys/executable"
	"gorun/internal/sys/loader"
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
func LinkageOf(finder *executable.Finder, path string) Linkage {
	file := finder.Read(path)
	if len(file.Interpreter) > 0 {
		file = finder.Read(file.Interpreter[0])
	}
	switch program := file.ELF; {
	case program == nil:
		return Dynamic
	case changesIdentity(program.Info), program.Loader != "" && !isOurLoader(program.Loader):
		return Foreign
	case program.Loader == "":
		return Static
	}
	return Dynamic
}

func changesIdentity(info fs.FileInfo) bool {
	file := info.Sys().(*syscall.Stat_t) //nolint:forcetypeassert // always so on Linux
	return file.Mode&syscall.S_ISUID != 0 && int(file.Uid) != os.Getuid() ||
		file.Mode&syscall.S_ISGID != 0 && int(file.Gid) != os.Getgid()
}

var ourLoader = sync.OnceValue(func() string {
	if self := loader.Open("/proc/self/exe"); self != nil {
		return self.Loader
	}
	return ""
})

func isOurLoader(path string) bool {
	if path == ourLoader() {
		return true
	}
	ours, ourErr := os.Stat(ourLoader())
	theirs, theirErr := os.Stat(path)
	return ourErr == nil && theirErr == nil && os.SameFile(ours, theirs)
}
