package mpitype

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gorun/internal/external/nested"
	"gorun/internal/lists"
	"gorun/internal/rank/program"
	"gorun/internal/rank/wrapper"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/loader"
	"gorun/internal/sys/process"
)

const (
	// For each command, a survey looks up at most mostSteps programs, libraries and variables. If every launch has to
	// wait for it, the limit is quickSteps.
	mostSteps, quickSteps = 1000, 8
	// mostCommands bounds the commands of a job that are read, and mostWords the words that are read of each.
	mostCommands, mostWords = 32, 32
)

// A survey reads commands and files, and gathers what they show about MPI.
type survey struct {
	// A quick survey reads no file's constants, and can recognise only Cray's PMI.
	isQuick   bool
	stepsLeft int

	found []Library
	// isOpaque says that something might load or start an MPI library unseen.
	isOpaque bool
	// doubt says why the ranks might use another library than the one that was found.
	doubt string
	// repeats says that a rank may run several MPI programs in turn.
	repeats bool
	// isPartial says that some ranks may never start MPI, and the others would wait for them.
	isPartial bool
	spawns    bool
}

// A place is the environment and the absolute working directory of a command.
type place struct {
	env []string
	dir string
}

func (at place) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(at.dir, path)
}

// Of says which MPI library some programs use.
func Of(programs []program.Program) Library { return surveyOf(programs, false).library() }

// NeedsCray reports whether a program needs Cray's PMI. It starts no process, and unless Cray's software is installed
// in its usual place, it looks at only a few files.
func NeedsCray(programs []program.Program) bool {
	_, err := os.Stat("/opt/cray/pe")
	return surveyOf(programs, err != nil).library() == Cray
}

func surveyOf(programs []program.Program, isQuick bool) *survey {
	commands := program.ByRole(programs...)
	s := &survey{isQuick: isQuick, isOpaque: len(commands) > mostCommands}
	for _, p := range commands[:min(len(commands), mostCommands)] {
		if s.stepsLeft = mostSteps; isQuick {
			s.stepsLeft = quickSteps
		}
		dir, _ := filepath.Abs(p.Dir) // without a working directory, only absolute paths are found
		had := len(s.found)
		s.command(p.Args, place{environ.Set(p.Env, lists.Filter(p.Wrap, isAssignment)...), dir})
		s.isPartial = s.isPartial || len(s.found) == had
	}
	if len(lists.Unique(s.found)) > 1 {
		s.doubt = "another of the job's programs has a different library"
	}
	return s
}

func (s *survey) library() Library {
	switch {
	case slices.Contains(s.found, Cray):
		return Cray
	case len(s.found) > 0:
		return s.found[0]
	case s.isOpaque:
		return Unknown
	}
	return None
}

func (s *survey) note(library Library) {
	if library == Unknown {
		s.isOpaque = true
	} else if library != None {
		s.found = append(s.found, library)
	}
}

// step reports whether one more thing may be looked up.
func (s *survey) step() bool {
	s.stepsLeft--
	s.isOpaque = s.isOpaque || s.stepsLeft < 0
	return s.stepsLeft >= 0
}

func isAssignment(word string) bool {
	name, _, hasValue := strings.Cut(word, "=")
	return hasValue && !strings.ContainsAny(name, "-/ ")
}

// command looks at a command's first program. If that can start another, it tries every later word as a program, which
// needs no table of the wrappers' options.
func (s *survey) command(words []string, at place) {
	isWrapped, hasProgram, hasUnfound := false, false, false
	for i, word := range words[:min(len(words), mostWords)] {
		if isAssignment(word) {
			at.env = environ.Set(at.env, word)
			continue
		}
		if strings.HasPrefix(word, "-") {
			continue
		}
		if nested.IsLauncher(words[i:i+1]) || !s.step() { // what follows a launcher is that launcher's to serve
			s.isOpaque = true
			return
		}
		switch path, err := process.Find(word, at.env, at.dir); {
		case err != nil:
			s.isOpaque, hasUnfound = s.isOpaque || !isWrapped, true // it may be a wrapper that only the nodes have
		case wrapper.IsTool(path, nil):
		case s.interpreter(path, words[i+1:], at) || s.executable(path, words[i+1:], at, isWrapped):
			return
		default:
			hasProgram = true
		}
		isWrapped = true
	}
	s.isOpaque = s.isOpaque || !hasProgram && (hasUnfound || len(words) > mostWords)
}

// executable looks at one file, and reports whether that settles its command. Behind a wrapper, a file without MPI does
// not, since a word such as the second in `perf stat` names a program by chance.
func (s *survey) executable(path string, args []string, at place, isWrapped bool) (settles bool) {
	file := loader.Open(path)
	if file == nil {
		s.isOpaque = true
		return s.script(path, args, at)
	}
	library := s.linkedTo(file, at)
	s.note(library)
	if library != None && library != Unknown {
		return true
	}
	starts := s.isQuick || startsPrograms(file)
	s.isOpaque = s.isOpaque || starts
	return !starts && !isWrapped && file.Needed != nil // a static program does not show what it calls
}

func startsPrograms(executable *loader.Object) bool {
	return holdsAny(executable.Section(".dynstr"), "execv", "execl", "posix_spawn", "system\x00", "popen\x00")
}
