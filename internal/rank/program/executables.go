package program

import (
	"iter"

	"gorun/internal/sys/executable"
)

// mostWords bounds the words of a command that are tried as programs. It leaves room for wrappers.
const mostWords = 32

// Executables yields each compiled program that a command names, and the command.
func Executables(finder *executable.Finder, programs ...Program) iter.Seq2[Program, executable.File] {
	return func(yield func(Program, executable.File) bool) {
		for _, p := range ByRole(programs...) {
			for _, word := range p.Args[:min(len(p.Args), mostWords)] {
				path, err := finder.Find(word, p.Env, p.Dir)
				if err != nil {
					continue
				}
				if file := finder.Read(path); file.ELF != nil && !yield(p, file) {
					return
				}
			}
		}
	}
}
