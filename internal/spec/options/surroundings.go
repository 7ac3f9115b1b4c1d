package options

import (
	"cmp"
	"reflect"
	"strings"

	"gorun/internal/scheduler"
)

// Surroundings are what a launch line is read in. They are known before any of its options is set.
type Surroundings struct {
	Mode Mode
	// Environ is gorun's own environment.
	Environ []string
	// Allocation is nil outside a batch job.
	Allocation *scheduler.Allocation
	// InRank says that gorun runs inside a rank, of its own or of another launcher.
	InRank bool
	// LauncherPath and Release are those of the launcher whose name has decided the dialect, if any.
	LauncherPath string
	Release      int
	// Index finds the option for a setting that a variable or a file stands for.
	Index Index
	Files Files

	// values indexes Environ. A heterogeneous job has variables for each component, and looks up all for each.
	values map[string]string
}

// Getenv returns one of gorun's own variables.
func (s *Surroundings) Getenv(name string) string {
	if s.values == nil {
		s.values = make(map[string]string, len(s.Environ))
		for _, variable := range s.Environ {
			if name, value, found := strings.Cut(variable, "="); found {
				s.values[name] = value
			}
		}
	}
	return s.values[name]
}

// InSlurmJob reports whether the allocation is Slurm's.
func (s *Surroundings) InSlurmJob() bool { return s.Allocation != nil && s.Allocation.Slurm != nil }

// TakesVariables reports whether other launchers' variables are requests to this gorun. Under `gorun exec` and inside
// a rank they are not, because the launcher in front has acted on them or has set them to describe its launch.
func (s *Surroundings) TakesVariables() bool { return !s.Mode.External() && !s.InRank }

// TakesSlurmVariables is TakesVariables for Slurm's variables, which inside a step describe that step.
func (s *Surroundings) TakesSlurmVariables() bool {
	return s.TakesVariables() && !scheduler.InStep(s.Getenv)
}

// A Component is the part of a heterogeneous Slurm job that a program runs on. The zero value is the whole job.
type Component struct {
	Part   *scheduler.Allocation
	Number int
}

// Granted returns a component's hosts and counts, or the whole allocation's.
func (s *Surroundings) Granted(c Component) *scheduler.Allocation {
	return cmp.Or(c.Part, s.Allocation)
}

// GetenvIn returns a Getenv that gives Slurm's variables as they are for one component.
func (s *Surroundings) GetenvIn(c Component) func(string) string {
	if c.Part == nil {
		return s.Getenv
	}
	return scheduler.ComponentGetenv(s.Getenv, c.Number)
}

// Files remembers what has been read, since a pipe such as <(...) gives its text only once. A command line shares
// its Files with the suggestions that are made from it.
type Files map[fileKey]fileContent

type fileKey struct {
	readAs reflect.Type
	path   string
}

type fileContent struct {
	value any
	err   error
}

// ReadOnce calls read, unless the path has been read as a T before.
func ReadOnce[T any](files Files, path string, read func(path string) (T, error)) (T, error) {
	key := fileKey{reflect.TypeFor[T](), path}
	content, known := files[key]
	if !known {
		content.value, content.err = read(path)
		files[key] = content
	}
	value, _ := content.value.(T) // the key has the type
	return value, content.err
}

// FromFile is Store for an option whose value is the path of a file to read.
func FromFile[T any](field *T, files Files, read func(path string) (T, error)) Setter {
	return Store(field, func(path string) (T, error) { return ReadOnce(files, path, read) })
}
