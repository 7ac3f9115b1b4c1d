// Package stack reads, folds, merges and prints call stacks. A stack lists its outermost frame first.
package stack

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"
)

// A Frame is one call. Whatever the program's files do not tell is left empty.
type Frame struct {
	Function string `json:"function"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	// Module is the executable or shared library that holds the code, as a path or a base name.
	Module string `json:"module,omitempty"`
	// Offset is the code's address within Module, as addr2line takes it.
	Offset uint64 `json:"offset,omitempty"`
}

// String gives "solve  cg.c:14", or "solve" if the line is unknown, or "cg+0x11a9" if the function is unknown too.
func (f Frame) String() string {
	if f.Line > 0 {
		return fmt.Sprintf("%s:%d", f.title(), f.Line)
	}
	if f.Function == "" && f.Offset > 0 {
		return fmt.Sprintf("%s+%#x", f.title(), f.Offset)
	}
	return f.title()
}

// title names the function, without the place in it.
func (f Frame) title() string {
	title := cmp.Or(f.Function, baseName(f.Module), "??")
	if f.File != "" {
		title += "  " + baseName(f.File)
	}
	return printable(title)
}

func baseName(path string) string {
	_, name := filepath.Split(path)
	return name
}

// printable keeps a program's names from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return '?'
		}
		return r
	}, text)
}
