package preload

import (
	"bytes"
	"debug/elf"
	"io"
	"math"
	"slices"
	"strings"
	"sync"

	"gorun/internal/lists"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/executable"
)

// hasOtherThreads reports whether a program's file shows that it mixes OpenMP with other threads or child processes, or
// that it is an interpreter whose modules may do so.
func hasOtherThreads(finder *executable.Finder, path string) bool {
	file := finder.Read(path)
	if file.ELF == nil {
		return strings.Contains(strings.Join(file.Interpreter, " "), "python")
	}
	answer, known := mixesThreads.Load(path)
	if !known {
		answer = showsOtherThreads(path, LinkageOf(finder, path))
		mixesThreads.Store(path, answer)
	}
	return answer == true
}

// mixesThreads has the answers of showsOtherThreads, which may read all of a file's code.
var mixesThreads sync.Map

func showsOtherThreads(path string, linkage Linkage) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	if linkage == Static {
		return RuntimeConstants(file, math.MaxInt64) != nil && startsOwnThreads(file)
	}
	libraries, _ := file.ImportedLibraries() // a damaged file fails at exec
	symbols, _ := file.ImportedSymbols()
	names := slices.Concat(libraries, lists.Map(symbols, func(s elf.ImportedSymbol) string { return s.Name }))
	uses := func(prefixes ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return environ.StartsWith(name, prefixes...) })
	}
	starts := uses("pthread_create", "fork", "posix_spawn", "system", "popen", "_ZNSt6thread")
	return starts && uses("libgomp", "libomp", "libiomp") || uses("libpython", "libgromacs") ||
		uses("dlopen") && uses("pthread_create")
}

func contentOf(file *elf.File, name string) (content []byte, address uint64) {
	section := file.Section(name)
	if section == nil {
		return nil, 0
	}
	content, _ = section.Data() // a damaged file fails at exec
	return content, section.Addr
}

// RuntimeConstants returns up to limit bytes of a file's .rodata if they show that an OpenMP runtime is linked in, or
// else nil. It looks for a text that the standard prescribes for OMP_DISPLAY_ENV, and that survives stripping.
func RuntimeConstants(file *elf.File, limit int64) []byte {
	section := file.Section(".rodata")
	// A Go program holds no OpenMP runtime, but may contain the text, as gorun itself does.
	if section == nil || file.Section(".go.buildinfo") != nil {
		return nil
	}
	constants, _ := io.ReadAll(io.LimitReader(section.Open(), limit)) // a damaged file fails at exec
	if !bytes.Contains(constants, []byte("OPENMP DISPLAY ENVIRONMENT BEGIN")) {
		return nil
	}
	return constants
}

// startsOwnThreads reports whether a static program starts threads or children outside its OpenMP runtime. The runtime
// alone links in pthread_create and its like, so this looks at who calls them. It reports true if it cannot tell, as
// for a file without symbols.
func startsOwnThreads(file *elf.File) bool {
	symbols, err := file.Symbols()
	callee, knowsMachine := callDecoders[file.Machine]
	if err != nil || !knowsMachine {
		return true
	}
	var starters, runtime []elf.Symbol
	for _, s := range symbols {
		if slices.Contains([]string{"pthread_create", "fork", "vfork", "posix_spawn", "posix_spawnp"}, s.Name) {
			starters = append(starters, s)
		} else if belongsToRuntime(s.Name) {
			runtime = append(runtime, s)
		}
	}
	within := func(functions []elf.Symbol, address uint64) bool {
		return slices.ContainsFunc(functions, func(f elf.Symbol) bool { return address-f.Value < min(f.Size, 1<<20) })
	}
	code, start := contentOf(file, ".text")
	for at := range max(len(code)-4, 0) {
		address := start + uint64(at)
		offset, isCall := callee(file, code[at:], address)
		// On POWER a call may enter a function after its first two instructions.
		isTarget := func(f elf.Symbol) bool { return address+uint64(offset)-f.Value <= 8 }
		if isCall && slices.ContainsFunc(starters, isTarget) && !within(slices.Concat(runtime, starters), address) {
			return true
		}
	}
	return false
}

// belongsToRuntime reports whether a function belongs to an OpenMP runtime, or starts gfortran's thread for
// asynchronous I/O, which every Fortran program links in and few use.
func belongsToRuntime(name string) bool {
	return environ.StartsWith(name, "gomp_", "__kmp", "_ZL") && strings.Contains(name, "mp_") ||
		name == "_gfortrani_init_async_unit"
}

// callDecoders tell, for each architecture, whether code starts with a direct call or jump, and how far from that
// instruction its target is.
var callDecoders = map[elf.Machine]func(file *elf.File, code []byte, address uint64) (offset int64, isCall bool){
	elf.EM_X86_64: func(file *elf.File, code []byte, _ uint64) (int64, bool) {
		return 5 + int64(int32(file.ByteOrder.Uint32(code[1:]))), code[0]&^1 == 0xe8
	},
	elf.EM_AARCH64: func(file *elf.File, code []byte, address uint64) (int64, bool) {
		word := file.ByteOrder.Uint32(code)
		return int64(int32(word<<6) >> 4), address%4 == 0 && word>>26&31 == 5
	},
	elf.EM_PPC64: func(file *elf.File, code []byte, address uint64) (int64, bool) {
		word := file.ByteOrder.Uint32(code)
		return int64(int32(word<<6)>>6) &^ 3, address%4 == 0 && word>>26 == 18
	},
}
