// Package executable finds programs and reads what they are, once for all the ranks of a node and all that is asked
// about them. On a cluster's shared file system, each look into a directory of PATH may be a request to a server.
package executable

import (
	"io"
	"os"
	"strings"
	"sync"
	"syscall"

	"gorun/internal/lists"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/loader"
	"gorun/internal/sys/process"
)

// A File is what the start of an executable tells. A file that cannot be read has neither field.
type File struct {
	// ELF is nil unless the file is a compiled program.
	ELF *loader.Object
	// Interpreter has the words after "#!", if the file is a script.
	Interpreter []string
}

// Read describes a file as it is now.
func Read(path string) File {
	if object := loader.Open(path); object != nil {
		return File{ELF: object}
	}
	return File{Interpreter: interpreterOf(path)}
}

func interpreterOf(path string) []string {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may be a FIFO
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

// MPILibraries names the MPI libraries that the file itself is linked to, such as libmpi.so.40 and libmpifort.so.12.
func (f File) MPILibraries() []string {
	if f.ELF == nil {
		return nil
	}
	return lists.Filter(f.ELF.Needed, IsMPILibrary)
}

// IsMPILibrary goes by a shared library's name.
func IsMPILibrary(name string) bool { return strings.HasPrefix(name, "libmpi") }

// A Finder remembers its answers, so it serves ranks that start together, and no later ones. The zero value is ready,
// and the methods may be called concurrently.
type Finder struct {
	paths memo[search, found]
	files memo[string, File]
}

type search struct {
	name, path, dir string
	hasPath         bool
}

type found struct {
	path string
	err  error
}

// Find is [process.Find].
func (f *Finder) Find(name string, env []string, dir string) (string, error) {
	path, hasPath := environ.Lookup(env, "PATH")
	answer := f.paths.get(search{name, path, dir, hasPath}, func() found {
		path, err := process.Find(name, env, dir)
		return found{path, err}
	})
	return answer.path, answer.err
}

// Read is like the function [Read].
func (f *Finder) Read(path string) File { return f.files.get(path, func() File { return Read(path) }) }

// Forget drops the answers, since the files may have changed.
func (f *Finder) Forget() {
	f.paths.answers.Clear()
	f.files.answers.Clear()
}

// A memo works each answer out once, even if several goroutines ask at the same time.
type memo[K comparable, V any] struct{ answers sync.Map }

func (m *memo[K, V]) get(key K, workOut func() V) V {
	answer, _ := m.answers.LoadOrStore(key, sync.OnceValue(workOut))
	return answer.(func() V)() //nolint:forcetypeassert // the only type that is stored
}
