package pmi

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gorun/internal/rank/program"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/executable"
	"gorun/internal/sys/lookpath"
	"gorun/internal/sys/procfs"
)

// libpmix's versions disagree on the messages for groups, so a server of another version than its clients
// breaks MPI sessions. An MPI library's own launcher is linked to the library's libpmix, so gorun loads that one too.

// findLibpmix returns the libpmix that the programs' MPI library would load, or "" for the system's.
//
// It goes by LD_LIBRARY_PATH, then by the run paths of the executables on the command line. A script
// shows no such path, and is taken to use the Open MPI that is in PATH.
func findLibpmix(finder *executable.Finder, programs []program.Program) string {
	for _, p := range program.ByRole(programs...) {
		if found := libpmixIn(finder, filepath.SplitList(environ.Get(p.Env, "LD_LIBRARY_PATH"))); found != "" {
			return found
		}
		for _, file := range program.Executables(finder, p) {
			if found := libpmixIn(finder, file.ELF.RunPath()); found != "" {
				return found
			}
		}
		if info := lookpath.OpenMPI(absolutePath(p)); info != "" {
			if found := libpmixIn(finder, runPath(finder, info)); found != "" {
				return found
			}
		}
	}
	return ""
}

// absolutePath returns a program's PATH, with its relative directories as the ranks will see them.
func absolutePath(p program.Program) string {
	dirs := filepath.SplitList(environ.Get(p.Env, "PATH"))
	for i, dir := range dirs {
		if !filepath.IsAbs(dir) {
			dirs[i] = filepath.Join(p.Dir, dir)
		}
	}
	return strings.Join(dirs, ":")
}

// libpmixIn looks in some directories, and in the run path of an Open MPI that is there.
func libpmixIn(finder *executable.Finder, dirs []string) string {
	for _, dir := range dirs {
		if !filepath.IsAbs(dir) {
			continue
		}
		for _, dir := range append([]string{dir}, runPath(finder, filepath.Join(dir, "libmpi.so.40"))...) {
			if path := filepath.Join(dir, "libpmix.so.2"); unix.Access(path, unix.R_OK) == nil {
				return path
			}
		}
	}
	return ""
}

// runPath returns the directories in which an ELF file has its libraries searched for. Other files have none.
func runPath(finder *executable.Finder, path string) []string {
	if file := finder.Read(path).ELF; file != nil {
		return file.RunPath()
	}
	return nil
}

// otherLibpmix returns the libpmix of one of a world's local processes, if that is of another
// series than the server's.
func otherLibpmix(world string) string {
	// The first two numbers of the file's name change with each series.
	pattern := regexp.MustCompile(`(/.*/libpmix\.so\.(\d+\.\d+)\S*)`)
	mapped := func(pid int) []string {
		return pattern.FindStringSubmatch(procfs.Text(procfs.Path(pid, "maps")))
	}
	ours := mapped(os.Getpid())
	for _, pid := range procfs.Processes() {
		if !slices.Contains(procfs.Environ(pid), "PMIX_NAMESPACE="+world) {
			continue
		}
		if theirs := mapped(pid); theirs != nil && ours != nil && theirs[2] != ours[2] {
			return theirs[1]
		}
	}
	return ""
}
