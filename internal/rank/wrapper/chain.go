package wrapper

import (
	"path/filepath"
	"slices"
	"strings"
)

// A chain is a command line read as wrappers, each of which runs the next, and an application.
type chain struct {
	words  []string
	layers []layer
	// application is the index of the first word after the layers.
	application int
	// unread is set if the application is itself a known tool, behind which no program was found.
	unread *layer
}

// A layer is one wrapper of a chain.
type layer struct {
	name       string
	tool       *tool // nil if unknown
	start, end int   // in the chain's words
	wrap       bool  // it comes from Program.Wrap, and was not typed before the program

	pins        bool                // it is asked to place the threads itself
	values      map[string][]string // by option
	assignments []string
	// unknown is the option at which reading stopped, because the tool's table does not list it.
	unknown string
}

func parseChain(wrap, args []string) chain {
	c := chain{words: slices.Concat(wrap, args)}
	for c.application < len(wrap) {
		l := readLayer(wrap, c.application)
		l.wrap = true
		if l.tool == nil || l.unknown != "" {
			l.end = len(wrap)
		}
		c.layers = append(c.layers, l)
		c.application = l.end
	}
	for toolNamed(c.words[c.application]) != nil {
		l := readLayer(c.words, c.application)
		if l.unknown != "" || l.end == len(c.words) {
			c.unread = &l
			break
		}
		c.layers = append(c.layers, l)
		c.application = l.end
	}
	return c
}

// readLayer reads the wrapper at words[start] by its table of options. Guessing would not do:
// in "time -o file ./app", file is the name of a program too.
func readLayer(words []string, start int) layer {
	t := toolNamed(words[start])
	l := layer{name: words[start], tool: t, start: start, end: start + 1, values: map[string][]string{}}
	if t == nil {
		return l
	}
	l.readOptions(words)
	for ; t.assigns && l.end < len(words) && strings.Contains(words[l.end], "="); l.end++ {
		l.assignments = append(l.assignments, words[l.end])
	}
	l.end = min(l.end+t.operands, len(words))
	unsure := l.unknown != "" && slices.Contains(words[l.end:], "-C")
	l.pins = t == tools[likwidPin] || t.likwid && (l.values["-C"] != nil || unsure)
	return l
}

func (l *layer) readOptions(words []string) {
	for l.unknown == "" && l.end < len(words) {
		word := words[l.end]
		if word == "--" {
			l.end++
			return
		}
		if !strings.HasPrefix(word, "-") {
			return
		}
		width := l.tool.width(word)
		if width == 0 {
			l.unknown = word
		} else if width == 2 && l.end+1 < len(words) {
			l.values[word] = append(l.values[word], words[l.end+1])
		}
		l.end += width
	}
}

// pinner returns the first wrapper that is asked to place threads itself, if there is one.
func (c chain) pinner() *layer {
	for _, l := range c.layers {
		if l.pins {
			return &l
		}
	}
	if c.unread != nil && c.unread.pins {
		return c.unread
	}
	return nil
}

// guardPoint returns the index of the word before which the guard belongs. libraryRestores says that libgorun.so will
// restore the program's mask. The guard is then needed only to carry arguments with blanks past likwid.
func (c chain) guardPoint(libraryRestores bool) (at int, needed bool) {
	for _, l := range c.layers {
		if l.pins || c.isContained(l.end) {
			break
		}
		isLikwid := l.tool != nil && l.tool.likwid
		wanted := isLikwid && slices.ContainsFunc(c.words[l.end:], couldBeSplit) ||
			!libraryRestores && (isLikwid || l.wrap)
		if wanted && !slices.ContainsFunc(c.words[l.start:l.end], measuresNext) {
			at = l.end
		}
	}
	return at, at > 0
}

// isContained reports whether the word at an index comes after a container runtime, and so names a file of an image.
func (c chain) isContained(at int) bool { return slices.ContainsFunc(c.words[:at], isContainerRuntime) }

// mayBeElsewhere reports whether a wrapper could find the program at an index where gorun does not. A command that
// gorun does not know may load a module, or enter a container.
func (c chain) mayBeElsewhere(at int) bool {
	return c.isContained(at) || slices.ContainsFunc(c.layers, func(l layer) bool {
		interprets := filepath.Base(l.name) == "memray" // its program is a Python script, which need not be executable
		return l.end <= at && l.tool == nil && (!isTracer(l.name) || interprets)
	})
}

// maySplit reports whether some wrapper might cut arguments at blanks.
func (c chain) maySplit() bool {
	return slices.ContainsFunc(c.layers, func(l layer) bool {
		return l.tool == nil || l.tool.likwid || l.unknown != ""
	})
}
