package stack

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// patterns are compiled on first use, which a healthy job never comes to.
var patterns = sync.OnceValue(func() (p struct {
	mpiModule, networkModule, mpiCall, systemModule, alias, fortran *regexp.Regexp
}) {
	p.mpiModule = regexp.MustCompile(`^lib(mpi|mpi_\w+|mpich\w*|mpifort\w*|mpicxx|open-pal|open-rte|pmix)[.-]`)
	p.networkModule = regexp.MustCompile(`^lib(uc[pst]|fabric|psm2|[nr]ccl)[.-]`)
	// C's names, and those of the Fortran bindings: pmpi_send_, mpi_send_f08ts_, ompi_send_f.
	p.mpiCall = regexp.MustCompile(`^(?i:p?(mpix?)_(\w+?)(?:_f08(?:ts)?)?_*|o(mpi)_(\w+)_f)$`)
	p.systemModule = regexp.MustCompile(`^(lib(c|m|pthread|dl|rt|gcc_s|stdc\+\+|c\+\+|gfortran|gomp|omp|iomp5|gorun)` +
		`[.-]|ld[.-]|ld64\.|linux-vdso|\[vdso)`)
	p.alias = regexp.MustCompile(`^_+(GI_+)?(libc_|IO_(new_)?)?`)
	p.fortran = regexp.MustCompile(`^__(\w+)_MOD_(\w+)$`)
	return p
})

// Fold returns what a stack says about the program. It starts at main, or at a thread's own function, and the frames
// inside MPI, libc and the compilers' runtimes give way to the call that the program made. Code of the program that
// such a library calls back is kept. Files and modules are left with their base names.
func Fold(frames []Frame) []Frame {
	var folded []Frame
	own := map[string]bool{} // the modules that were seen outside MPI
	var inMPI, inSystem bool
	for _, frame := range fromMain(slices.DeleteFunc(slices.Clone(frames), isThunk)) {
		frame.Function, _, _ = strings.Cut(frame.Function, "@") // a symbol's version
		frame.File, frame.Module = baseName(frame.File), baseName(frame.Module)
		switch {
		case inMPI && !own[frame.Module]: // this drops the network libraries too, whatever their names
		case isMPI(frame):
			if !inMPI {
				folded = append(folded, Frame{Function: mpiName(frame.Function), Module: frame.Module})
			}
			inMPI, inSystem = true, false
			delete(own, frame.Module) // a static MPI library cannot be told from the program
		case isSystem(frame):
			if !inSystem {
				folded = append(folded, Frame{Function: systemName(frame.Function), Module: frame.Module})
			}
			inSystem = true
		default:
			frame.Function = patterns().fortran.ReplaceAllString(frame.Function, "$1::$2")
			folded = append(folded, frame)
			own[frame.Module], inMPI, inSystem = true, false, false
		}
	}
	return folded
}

// fromMain drops the frames by which libc starts a program or a thread.
func fromMain(frames []Frame) []Frame {
	if main := slices.IndexFunc(frames, func(f Frame) bool { return f.Function == "main" }); main >= 0 {
		return frames[main:]
	}
	isProgram := len(frames) > 1 && strings.HasPrefix(frames[1].Function, "__libc_start_main")
	rest := frames
	if isProgram {
		rest = frames[1:] // _start
	}
	first := slices.IndexFunc(rest, func(f Frame) bool { return !isSystem(f) })
	if first < 0 {
		return rest
	}
	rest = slices.Clone(rest[first:])
	if isProgram && first <= 2 && rest[0].Module == frames[0].Module { // a deeper frame would be an exit handler
		rest[0].Function = cmp.Or(rest[0].Function, "main")
	}
	return rest
}

// isThunk reports whether a frame only passes a call on, for --summary or --lend.
func isThunk(f Frame) bool { return baseName(f.Module) == "libgorun-calls.so" }

func isSystem(f Frame) bool { return patterns().systemModule.MatchString(baseName(f.Module)) }

// isMPI reports whether a frame is inside MPI. It goes by the function's name only for C's spelling, since a program
// may well have a function such as mpi_setup.
func isMPI(f Frame) bool {
	return patterns().mpiModule.MatchString(f.Module) || strings.HasPrefix(strings.TrimPrefix(f.Function, "P"), "MPI_")
}

// Communicates reports whether a file is an MPI library, or a network library, which may have threads of its own.
func Communicates(path string) bool {
	module := baseName(path)
	return patterns().mpiModule.MatchString(module) || patterns().networkModule.MatchString(module)
}

// mpiName spells a call as the standard does for C.
func mpiName(function string) string {
	parts := patterns().mpiCall.FindStringSubmatch(function)
	if parts == nil {
		return function
	}
	prefix, call := parts[1]+parts[3], parts[2]+parts[4]
	return strings.ToUpper(prefix+"_"+call[:1]) + strings.ToLower(call[1:])
}

// systemName turns glibc's aliases, such as __GI___libc_read, into the name that the program used.
func systemName(function string) string { return patterns().alias.ReplaceAllString(function, "") }
