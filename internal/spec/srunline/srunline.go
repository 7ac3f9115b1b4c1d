// Package srunline splits a line as srun's own parser does, so that the line can be handed to srun with nothing changed
// but the commands. It understands no value.
package srunline

import (
	"cmp"
	"slices"
	"strings"

	"gorun/internal/scheduler"
)

// A Flag is one of srun's flags, with its value.
type Flag struct {
	// Name is the long name, in full.
	Name, Value string
	// Words say the same to srun as the user's words did.
	Words []string
	// OfPlugin says that Slurm itself has no such flag.
	OfPlugin bool
	// Unknown says that nothing tells whether a value follows the flag. srun, if there is one, would refuse it.
	Unknown bool
}

// With returns the flag --name=value.
func With(name, value string) Flag {
	return Flag{Name: name, Value: value, Words: []string{"--" + name + "=" + value}}
}

// Set returns the flag --name.
func Set(name string) Flag { return Flag{Name: name, Words: []string{"--" + name}} }

// A Part is what stands between two colons: one component of a step.
type Part struct {
	Flags   []Flag
	Command []string
}

// Lookup returns the value of the last flag that has one of the names.
func (p Part) Lookup(names ...string) (value string, given bool) {
	for _, flag := range slices.Backward(p.Flags) {
		if slices.Contains(names, flag.Name) {
			return flag.Value, true
		}
	}
	return "", false
}

// Has reports whether any of the flags is given.
func (p Part) Has(names ...string) bool {
	_, given := p.Lookup(names...)
	return given
}

// Prepend adds flags in front, where the user's own override them.
func (p *Part) Prepend(flags ...Flag) { p.Flags = slices.Concat(flags, p.Flags) }

// A Line is srun's arguments.
type Line []Part

// Has reports whether any part has any of the flags.
func (l Line) Has(names ...string) bool {
	return slices.ContainsFunc(l, func(p Part) bool { return p.Has(names...) })
}

// Words returns the arguments for srun.
func (l Line) Words() (words []string) {
	for i, part := range l {
		if i > 0 {
			words = append(words, ":")
		}
		for _, flag := range part.Flags {
			words = append(words, flag.Words...)
		}
		if len(part.Command) > 0 && IsFlag(part.Command[0]) {
			words = append(words, "--")
		}
		words = append(words, part.Command...)
	}
	return words
}

// IsFlag reports whether a word that precedes the command is a flag, or the "--" that ends the flags.
func IsFlag(word string) bool { return len(word) > 1 && word[0] == '-' }

// An Srun is the installed program, which alone knows the flags of the site's plugins. With no Path, it knows none.
type Srun struct {
	Path    string
	Environ []string
}

// Read takes the first of some arguments, which must be a flag, and any value that follows. A word such as -lu holds
// several flags. What srun would refuse is taken for a switch, and left for srun to refuse.
func (s Srun) Read(args []string) (flags []Flag, rest []string) {
	word, rest := args[0], args[1:]
	takeValue := func(flag Flag) Flag {
		if len(rest) > 0 {
			flag.Value, flag.Words, rest = rest[0], append(flag.Words, rest[0]), rest[1:]
		}
		return flag
	}
	if long, isLong := strings.CutPrefix(word, "--"); isLong {
		name, value, hasValue := strings.Cut(long, "=")
		flag, arity := Flag{Name: name, Value: value, Words: []string{word}}, ArityOf(name)
		if arity == Unrecognized {
			full := InFull(name)
			flag.Name, flag.OfPlugin = cmp.Or(full, name), full == ""
			if !hasValue { // a plugin's flag may look like an abbreviation
				arity = cmp.Or(s.Ask(name), ArityOf(full))
				flag.Unknown = arity == Unrecognized
			}
		}
		if arity == Required && !hasValue {
			flag = takeValue(flag)
		}
		return []Flag{flag}, rest
	}
	for i := 1; i < len(word); i++ {
		name := OfLetter(word[i : i+1])
		switch arity := ArityOf(name); {
		case arity == Switch:
			flags = append(flags, Flag{Name: name, Words: []string{"-" + word[i:i+1]}})
		case arity == Required && i+1 == len(word):
			flag := takeValue(Flag{Name: name, Words: []string{"-" + word[i:]}})
			return append(flags, flag), rest
		case arity == Unrecognized:
			return []Flag{{Words: []string{word}, Unknown: true}}, rest
		default:
			return append(flags, Flag{Name: name, Value: word[i+1:], Words: []string{"-" + word[i:]}}), rest
		}
	}
	return flags, rest
}

// Ask learns from srun's complaint about a lone flag whether srun knows it, and whether a value must follow.
// Without a command, srun starts nothing.
func (s Srun) Ask(name string) Arity {
	if s.Path == "" {
		return Unrecognized
	}
	said, _ := scheduler.Commands{Srun: s.Path, Environ: s.Environ}.Ask(s.Path, "--"+name) // it always fails
	switch {
	case strings.Contains(said, "requires an argument"):
		return Required
	case strings.Contains(said, "No command given"):
		return Switch
	}
	return Unrecognized
}
