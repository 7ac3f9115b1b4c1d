// Package preload puts libgorun.so, and the variables that it reads, into a rank's environment. The library's source is
// in /preload, where preload.h says what it does.
package preload

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"gorun/internal/sys/environ"
	"gorun/internal/sys/executable"
	"gorun/placement/cpuset"
)

// The variables that the library reads, besides those of package wrapper.
const (
	loaderVariable    = "LD_PRELOAD"
	jobCPUsVariable   = "GORUN_JOB_CPUS"
	jobKeyVariable    = "GORUN_JOB_KEY"
	stdoutVariable    = "GORUN_STDOUT"
	bufferingVariable = "GORUN_STREAM_BUFFERING"
	modulesVariable   = "GORUN_MODULES"
)

// GCC's AddressSanitizer stops unless it is the first library, or has this option.
const asanVariable, anyLinkOrder = "ASAN_OPTIONS", "verify_asan_link_order=0"

// A JobInfo is what the library knows of the job around a rank.
type JobInfo struct {
	// Key tells the job from all others on the node.
	Key string
	// CPUs are all those that the job may use on the node.
	CPUs cpuset.CPUs
}

// Describe returns env with the variables that tell the library about the job.
func (j JobInfo) Describe(env []string) []string {
	return environ.Set(env, jobKeyVariable+"="+j.Key, jobCPUsVariable+"="+j.CPUs.String())
}

// WithStdout returns an environment in which the library line-buffers C's stdout for as long as it goes to output. It
// returns env unchanged unless output is a pipe or a socket.
func WithStdout(env []string, output *os.File) []string { return WithStdoutOf(env, output.Stat) }

// WithStdoutOf is WithStdout for the file that stat describes.
func WithStdoutOf(env []string, stat func() (fs.FileInfo, error)) []string {
	info, err := stat()
	if err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
		return env
	}
	file := info.Sys().(*syscall.Stat_t) //nolint:forcetypeassert // always so on Linux
	return environ.Set(env, fmt.Sprintf("%s=%d:%d", stdoutVariable, file.Dev, file.Ino))
}

// Load returns an environment that preloads library, a path from [Library], in place of any copy that an outer gorun
// preloaded. If library is "", it only removes such a copy. The user's own libraries stay first, as sanitizers and
// profilers expect.
func Load(env []string, library string) []string {
	libraries := strings.FieldsFunc(environ.Get(env, loaderVariable), isSeparator)
	if library == "" && !slices.ContainsFunc(libraries, isOurs) {
		return env
	}
	libraries = slices.DeleteFunc(libraries, isOurs)
	if library != "" {
		libraries = append(libraries, library)
		if options := environ.Get(env, asanVariable); !strings.Contains(options, anyLinkOrder) {
			env = environ.Set(env, asanVariable+"="+strings.TrimSuffix(anyLinkOrder+":"+options, ":"))
		}
	}
	if len(libraries) == 0 {
		return environ.Unset(env, loaderVariable)
	}
	return environ.Set(env, loaderVariable+"="+strings.Join(libraries, ":"))
}

// Reaches reports whether the program at path loads the library when it starts with env.
func Reaches(finder *executable.Finder, path string, env []string) bool {
	libraries := strings.FieldsFunc(environ.Get(env, loaderVariable), isSeparator)
	return slices.ContainsFunc(libraries, isOurs) && LinkageOf(finder, path) == Dynamic
}

// WithModule returns an environment in which the library loads libgorun-NAME.so from its own directory.
func WithModule(env []string, name string) []string {
	return environ.Set(env, modulesVariable+"="+strings.TrimPrefix(environ.Get(env, modulesVariable)+":"+name, ":"))
}

// WithoutModules removes the modules that an outer job has asked for.
func WithoutModules(env []string) []string { return environ.Unset(env, modulesVariable) }

func isSeparator(r rune) bool { return r == ':' || r == ' ' }

func isOurs(library string) bool { return filepath.Base(library) == FileName }

// Warning says what the program at path loses if it cannot load the library. It returns "" if the program can load it,
// or loses nothing. places is the number of the rank's OpenMP places.
func Warning(finder *executable.Finder, path string, env []string, places int) string {
	_, missing := Library()
	linkage := LinkageOf(finder, path)
	if missing == nil && linkage == Dynamic {
		return ""
	}
	var losses []string
	if places > 1 && linkage != Foreign && hasOtherThreads(finder, path) {
		losses = append(losses, "threads and processes that are not OpenMP's may be confined to one core")
	}
	if environ.Has(env, bufferingVariable) {
		losses = append(losses, "the buffering of C's streams stays as it is")
	}
	cause := path + " is linked statically and cannot load " + FileName
	switch {
	case len(losses) == 0:
		return ""
	case missing != nil:
		cause = missing.Error()
	case linkage == Foreign:
		cause = path + " is setuid, setgid or built for another libc, and cannot load " + FileName
	}
	return cause + ", so " + strings.Join(losses, ", and ")
}

// Buffering is a mode of C's setvbuf, as Open MPI's --stream-buffering numbers them.
type Buffering string

// The modes.
const (
	Unbuffered    Buffering = "0"
	LineBuffered  Buffering = "1"
	FullyBuffered Buffering = "2"
)

// Apply returns an environment that asks for the mode. gfortran and Python do not use C's streams, and so get variables
// of their own.
func (b Buffering) Apply(env []string) []string {
	if b == "" {
		return env
	}
	if b != FullyBuffered {
		env = environ.Default(env, "GFORTRAN_UNBUFFERED_PRECONNECTED=y", "PYTHONUNBUFFERED=1")
	}
	return environ.Set(env, bufferingVariable+"="+string(b))
}
