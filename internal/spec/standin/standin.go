// Package standin tells which launcher gorun stands in for, from the name that the user typed.
package standin

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	opt "gorun/internal/spec/options"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/loader"
	"gorun/internal/sys/lookpath"
)

// A Launcher is the program that would have run a line without gorun. The zero value says that the line names none.
type Launcher struct {
	// Name is the word in front of the line or, if IsLink, the name of the link by which gorun was started.
	Name   string
	IsLink bool
	// Path is empty if no such program is installed.
	Path string
	Make
	// IsWrapper says that the program is not part of a usual installation, and may be a site's script in front of one.
	IsWrapper bool
}

// A Make is a kind of launcher.
type Make struct {
	// Dialect is opt.Neutral if the launcher is none that gorun knows.
	Dialect opt.DialectName
	// Release is 4 for Open MPI 4 and older, 5 for later ones, and 0 for other launchers.
	Release int
}

// IsName reports whether a word names a launcher, with or without a directory and a suffix such as .mpich. With any
// other suffix it must name a compiled program, since users call their own scripts mpirun.sh or srun.job.
func IsName(word string, env []string) bool {
	suffix := filepath.Ext(word)
	return slices.Contains([]string{"srun", "mpirun", "mpiexec"}, stem(word)) &&
		(suffix == "" || bySuffix[suffix] != Make{} || loader.IsELF(lookpath.PastGorun(word, environ.Get(env, "PATH"))))
}

// IsLinkName is IsName for the name by which gorun was started, where even mpirun-new can mean nothing else.
func IsLinkName(name string) bool {
	return stem(name) == "srun" || environ.StartsWith(filepath.Base(name), "mpirun", "mpiexec")
}

func stem(word string) string {
	name, _, _ := strings.Cut(filepath.Base(word), ".")
	return name
}

// Find returns the launcher that a name stands for in an environment.
func Find(name string, env []string) Launcher {
	asked := filepath.SplitList(environ.Get(env, AskedVariable))
	l := Launcher{Name: name, Path: lookpath.PastGorun(name, environ.Get(env, "PATH"), asked...)}
	switch {
	case stem(name) == "srun":
		l.Make = srun
	case l.Path == "":
		l.Make = bySuffix[filepath.Ext(name)]
	default:
		if l.Make = byFiles(l.Path); l.Dialect == opt.Neutral {
			l.Make, l.IsWrapper = byVersion(l.Version(env)), true
		}
	}
	return l
}

// AskedVariable lists the launchers that a gorun further out is running. One of them may be a script that starts gorun,
// which must then turn to the next program of that name, or the two would start each other for ever.
const AskedVariable = "GORUN_ASKED"

// Passing returns the environment in which to run the launcher.
func (l Launcher) Passing(env []string) []string {
	if loader.IsELF(l.Path) {
		return env
	}
	asked := append(filepath.SplitList(environ.Get(env, AskedVariable)), l.Path)
	return environ.Set(env, AskedVariable+"="+strings.Join(asked, string(os.PathListSeparator)))
}

// Version returns what the launcher prints for --version, which is nothing if it is not installed.
func (l Launcher) Version(env []string) string {
	if l.Path == "" {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	command := exec.CommandContext(ctx, l.Path, "--version")
	command.Env = l.Passing(env)
	command.WaitDelay = time.Second
	said, _ := command.CombinedOutput() // some launchers end with a status other than 0
	return string(said)
}
