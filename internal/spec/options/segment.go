package options

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// MaxPrograms bounds the programs of a job.
	MaxPrograms = 4096
	// MaxFileBytes bounds a job file or a file of programs.
	MaxFileBytes = 1 << 20
)

// ErrTooManyPrograms refuses a job with more than MaxPrograms.
var ErrTooManyPrograms = fmt.Errorf("a job has at most %d programs", MaxPrograms)

// CheckSettings bounds the settings of a file, counted once for each program that they hold for.
func CheckSettings(path string, count int) error {
	const limit = 1 << 20
	if count > limit {
		return fmt.Errorf("%s: the settings of all programs together are past the limit of %d", path, limit)
	}
	return nil
}

// Setting is one use of an option.
type Setting struct {
	*Option
	Source Source
	// Spelling names the setting in messages: the flag as the user wrote it, a variable, or a file's line and key.
	Spelling string
	Values   []string
}

// ForWholeJob reports whether the setting holds for every program.
func (s Setting) ForWholeJob() bool { return s.Scope == WholeJob }

// Spelled returns a test for the settings that were typed with one of some names, whatever their dashes.
func Spelled(names ...string) func(Setting) bool {
	return func(s Setting) bool { return s.Typed() && slices.Contains(names, strings.TrimLeft(s.Spelling, "-")) }
}

// Segment is one program and the flags before it.
type Segment struct {
	Settings []Setting
	Args     []string
	// Replaced lists the options for which the site's defaults no longer hold. It is needed because a job file's
	// "false" cancels a default but leaves no setting.
	Replaced []*Option
	// Component is the part of a heterogeneous Slurm job that the program runs on.
	Component Component
}

// Segments are the parts of a command line between its colons.
type Segments []Segment

// Named returns a test for the settings of some options.
func Named(names ...string) func(Setting) bool {
	return func(s Setting) bool { return slices.Contains(names, s.Name) }
}

// Find returns the settings, of any program, that pass a test.
func (all Segments) Find(wanted func(Setting) bool) (found []Setting) {
	for _, segment := range all {
		for _, s := range segment.Settings {
			if wanted(s) {
				found = append(found, s)
			}
		}
	}
	return found
}

// Has reports whether the option of that name is used anywhere.
func (all Segments) Has(name string) bool { return all.Find(Named(name)) != nil }

// Clone returns a copy whose settings can be changed without changing the original.
func (all Segments) Clone() Segments {
	all = slices.Clone(all)
	for i := range all {
		all[i].Settings = slices.Clone(all[i].Settings)
	}
	return all
}

// Without returns a copy that lacks the unwanted settings.
func (all Segments) Without(unwanted func(Setting) bool) Segments {
	all = all.Clone()
	for i := range all {
		all[i].Settings = slices.DeleteFunc(all[i].Settings, unwanted)
	}
	return all
}

// WithWeaker returns a copy in which some settings come before those of every program, and so are weaker.
func (all Segments) WithWeaker(settings ...Setting) Segments {
	all = slices.Clone(all)
	for i := range all {
		all[i].Settings = slices.Concat(settings, all[i].Settings)
	}
	return all
}

// ReadAs returns a copy in which some settings are uses of another option. They keep their spelling.
func (all Segments) ReadAs(option *Option, which func(Setting) bool) Segments {
	all = all.Clone()
	for _, segment := range all {
		for i, s := range segment.Settings {
			if which(s) {
				segment.Settings[i].Option = option
			}
		}
	}
	return all
}

// Inherit returns a copy in which the other programs have the first one's Inherited settings.
func (all Segments) Inherit() Segments {
	inherited := all[:1].Find(func(s Setting) bool { return s.Scope == Inherited })
	all = slices.Clone(all)
	for i := 1; i < len(all); i++ {
		all[i].Settings = slices.Concat(inherited, all[i].Settings)
	}
	return all
}
