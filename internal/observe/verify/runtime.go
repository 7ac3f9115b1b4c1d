package verify

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"gorun/internal/rank/preload"
	"gorun/internal/sys/procfs"
)

const (
	// llvmText is in LLVM's and Intel's OpenMP runtimes, even if they were linked statically and stripped.
	llvmText = "__KMP_REGISTERED_LIB_"
	// maxConstants is how much of an executable's constant data is searched.
	maxConstants = 64 << 20
)

// An executable is what a program's file says about OpenMP.
type executable struct {
	callsRuntime, holdsRuntime, holdsLLVM bool
}

func (r *Reader) findOpenMP(pid int, path string) OpenMP {
	file, seen := r.executables[path]
	if !seen {
		var err error
		file, err = readExecutable(procfs.Path(pid, "exe"))
		// The process may have become another program since it was sampled.
		if now, _ := os.Readlink(procfs.Path(pid, "exe")); err == nil && now == path {
			r.executables[path] = file
		}
	}
	maps := procfs.Text(procfs.Path(pid, "maps"))
	// Python's wheels rename their copies, as in libgomp-a34b3233.so.1.
	has := func(library string) bool {
		return strings.Contains(maps, "/"+library+".so") || strings.Contains(maps, "/"+library+"-")
	}
	llvm := file.holdsLLVM || has("libomp") || has("libiomp5")
	return OpenMP{
		// libgomp starts when it is loaded, and LLVM's runtime when it is first called.
		Active:    has("libgomp") || file.holdsRuntime && !llvm || llvm && llvmStarted(pid),
		Own:       file.callsRuntime || file.holdsRuntime,
		LLVM:      llvm,
		Preloaded: has("libgorun"),
		HasTeam:   strings.Contains(maps, "/memfd:gorun-team"), // see preload/claim.c
	}
}

// llvmStarted looks for the file that LLVM's runtime makes as it starts, in order to notice a second copy of itself.
func llvmStarted(pid int) bool {
	info, err := os.Stat(procfs.Path(pid, ""))
	if err != nil {
		return false
	}
	name := fmt.Sprintf("%s%d", llvmText, pid)
	withUser := fmt.Sprintf("%s_%d", name, info.Sys().(*syscall.Stat_t).Uid)
	paths := []string{"/dev/shm/" + withUser, "/dev/shm/" + name, "/tmp/" + withUser}
	return slices.ContainsFunc(paths, func(path string) bool {
		_, err := os.Lstat(path)
		return err == nil
	})
}

func readExecutable(path string) (e executable, err error) {
	file, err := elf.Open(path)
	if err != nil {
		return e, err
	}
	defer file.Close()
	symbols, _ := file.DynamicSymbols() // a static program has none
	e.callsRuntime = slices.ContainsFunc(symbols, func(symbol elf.Symbol) bool {
		return strings.HasPrefix(symbol.Name, "GOMP_parallel") || symbol.Name == "__kmpc_fork_call"
	})
	if !e.callsRuntime {
		constants := preload.RuntimeConstants(file, maxConstants)
		e.holdsRuntime, e.holdsLLVM = constants != nil, bytes.Contains(constants, []byte(llvmText))
	}
	return e, nil
}
