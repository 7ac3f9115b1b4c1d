package mpirun

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"gorun/internal/rank/program"
	opt "gorun/internal/spec/options"
	"gorun/internal/sys/environ"
)

// An extension is what --prepend-env or --append-env adds to a variable that holds a list.
type extension struct {
	name, separator, value string
	inFront                bool
}

// extendVariable returns the Setter that reads NAME[SEPARATOR] VALUE.
func (f *flags) extendVariable(inFront bool) opt.Setter {
	return func(values ...string) error {
		name, rest, _ := strings.Cut(values[0], "[")
		separator, closed := strings.CutSuffix(rest, "]")
		if name == "" || strings.Contains(name, "=") || !closed || len(separator) != 1 {
			return errors.New("a name with its separator in brackets must follow, as in 'PATH[:]' /opt/bin")
		}
		f.extensions = append(f.extensions, extension{name, separator, values[1], inFront})
		return nil
	}
}

// extended returns the name of the variable in the values of those flags.
func extended(values []string) []string {
	name, _, _ := strings.Cut(values[0], "[")
	return []string{name}
}

// AdjustCommand extends variables, and looks for the program in the directories of --path.
func (f *flags) AdjustCommand(command *program.Program) {
	for _, e := range f.extensions {
		value := e.value
		if old := environ.Get(command.Env, e.name); old != "" && e.inFront {
			value += e.separator + old
		} else if old != "" {
			value = old + e.separator + value
		}
		command.Env, command.Keep = environ.Set(command.Env, e.name+"="+value), append(command.Keep, e.name)
	}
	if len(command.Args) == 0 || strings.Contains(command.Args[0], "/") {
		return
	}
	for _, dir := range filepath.SplitList(f.searchPath) {
		path, err := filepath.Abs(filepath.Join(dir, command.Args[0]))
		if err == nil {
			_, err = exec.LookPath(path)
		}
		if err == nil {
			command.Args = slices.Concat([]string{path}, command.Args[1:])
			return
		}
	}
}
