package preload

import (
	"bytes"
	"debug/elf"
	"io"
	"math"
	"slices"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/sys/environ"
)

// hasOtherThreads reports whether a program visibly mixes OpenMP with other threads or children, or is an
// interpreter whose modules may.
var hasOtherThreads = oncePerFile(func(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return strings.Contains(strings.Join(interpreterOf(path), " "), "python")
	}
	defer file.Close()
	if LinkageOf(path) == Static {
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
})

func contentOf(file *elf.File, name string) (content []byte, address uint64) {
	section := file.Section(name)
	if section == nil {
		return nil, 0
	}
	content, _ = section.Data() // a damaged file fails at exec
	return content, section.Addr
}

// RuntimeConstants returns the first so many bytes of a file's constants if they show that an OpenMP runtime is linked
// in, or else nil. It looks for a text that the standard prescribes, and that stripping leaves.
func RuntimeConstants(file *elf.File, limit int64) []byte {
	section := file.Section(".rodata")
	// A Go program has no runtime to hold, but may contain this text, as this one does.
	if section == nil || file.Section(".go.buildinfo") != nil {
		return nil
	}
	constants, _ := io.ReadAll(io.LimitReader(section.Open(), limit)) // a damaged file fails at exec
	if !bytes.Contains(constants, []byte("OPENMP DISPLAY ENVIRONMENT BEGIN")) {
		return nil
	}
	return constants
}

// startsOwnThreads goes by who calls the functions that start threads and children, since a static OpenMP runtime
// brings them along. Without symbols, it cannot rule that out.
func startsOwnThreads(file *elf.File) bool {
	symbols, err := file.Symbols()
	callee, knowsMachine := calls[file.Machine]
	if err != nil || !knowsMachine {
		return true
	}
	var starters, runtime []elf.Symbol
	for _, s := range symbols {
		if slices.Contains([]string{"pthread_create", "fork", "vfork", "posix_spawn", "posix_spawnp"}, s.Name) {
			starters = append(starters, s)
		} else if isRuntimes(s.Name) {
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
		// On POWER a call skips the first two instructions.
		isTarget := func(f elf.Symbol) bool { return address+uint64(offset)-f.Value <= 8 }
		if isCall && slices.ContainsFunc(starters, isTarget) && !within(slices.Concat(runtime, starters), address) {
			return true
		}
	}
	return false
}

// isRuntimes reports whether a function belongs to an OpenMP runtime, or is the one for asynchronous I/O that every
// Fortran program has and few use.
func isRuntimes(name string) bool {
	return environ.StartsWith(name, "gomp_", "__kmp", "_ZL") && strings.Contains(name, "mp_") ||
		name == "_gfortrani_init_async_unit"
}

// calls decode a direct call or jump into the distance to its target.
var calls = map[elf.Machine]func(file *elf.File, code []byte, address uint64) (offset int64, isCall bool){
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
