package mpitype

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/lazy"
	"gorun/internal/lists"
	"gorun/internal/rank/wrapper"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/loader"
	"gorun/internal/sys/userfile"
)

// mostScript bounds the bytes of a script, and of the value of a variable in it.
const mostScript = 256 << 10

func isPython(path string) bool { return strings.HasPrefix(filepath.Base(path), "python") }

// isShell knows only the shells whose language is Bourne's.
func isShell(path string) bool {
	return slices.Contains([]string{"sh", "bash", "dash", "ksh", "zsh"}, filepath.Base(path))
}

// textOf returns "" for a file that is too long or holds no text. It leaves a pipe's content to the program.
func textOf(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > mostScript {
		return ""
	}
	text, _ := userfile.Text(path, mostScript)
	return text
}

// script reads a file whose first line names a shell or Python, and reports whether it is one.
func (s *survey) script(path string, args []string, at place) bool {
	line, _, _ := strings.Cut(textOf(path), "\n")
	command, isScript := strings.CutPrefix(line, "#!")
	words := strings.Fields(command)
	if !isScript || !slices.ContainsFunc(words, isShell) && !slices.ContainsFunc(words, isPython) {
		return false
	}
	s.command(slices.Concat(words, []string{path}, args), at)
	return true
}

// interpreter reads what a shell or Python would run, and reports whether the program is one of those.
func (s *survey) interpreter(path string, args []string, at place) bool {
	if !isShell(path) && !isPython(path) {
		return false
	}
	for i, arg := range args[:min(len(args), mostWords)] {
		text, rest := "", args[i:]
		if !strings.HasPrefix(arg, "-") {
			text = textOf(at.resolve(arg))
		} else if len(rest) > 1 && !strings.HasPrefix(arg, "--") && strings.HasSuffix(arg, "c") {
			text, rest = rest[1], rest[2:]
		}
		if isPython(path) && (text != "" || strings.HasPrefix(arg, "mpi4py")) {
			s.python(path, arg+"\n"+text, at)
			break
		} else if text != "" {
			s.shell(text, rest, at)
			return true
		}
	}
	s.isOpaque = true
	return true
}

// shell follows a script's commands from top to bottom, through every branch. args starts with the value of $0. It
// knows variables and cd, and no more of the language: a word that it misreads names no program.
func (s *survey) shell(text string, args []string, at place) {
	hasRun, loops := false, 0 // hasRun says that an MPI program came earlier in this branch
	var branches rankBranches
	for _, line := range commandsOf(withOwnDirectory(text, args)) {
		isForSome := branches.next(line)
		s.isPartial = s.isPartial || isForSome && slices.Contains(line, "exit")
		hasRun = hasRun && line[0] != "else" && line[0] != "elif"
		if slices.Contains([]string{"for", "while", "until"}, line[0]) {
			loops++
		}
		words := s.expand(line, args, &at)
		if len(words) == 0 {
			continue
		}
		switch had := len(s.found); words[0] {
		case "done":
			loops--
		case "cd":
			at.dir = at.resolve(words[len(words)-1])
		case ".", "source", "module", "ml", "conda", "spack":
			s.isOpaque, s.doubt = true, "a script changes the environment with `"+words[0]+"`"
		case "[", "[[", "test", "echo", "printf", "read", "set", "unset", "shift", "local", "ulimit", "umask", "wait",
			"exit", "return", ":", "for", "fi", "case", "esac", "}":
		default:
			s.command(words, at)
			if len(s.found) > had {
				ends := slices.Contains(line, "exec")
				s.repeats, hasRun = s.repeats || hasRun || loops > 0 && !ends, !ends
				s.isPartial = s.isPartial || isForSome
			}
		}
	}
}

// rankBranches follows a script's commands to tell which of them only some ranks may reach.
type rankBranches struct {
	// depth counts the open blocks of if and case, from the outermost that tests a rank's number.
	depth      int
	afterCheck bool
}

// next reports whether a command is in such a block, or follows such a test, as it does after && or ||.
func (b *rankBranches) next(command []string) (isForSome bool) {
	isForSome = b.depth > 0 || b.afterCheck
	has := func(words ...string) bool {
		return slices.ContainsFunc(command, func(word string) bool { return slices.Contains(words, word) })
	}
	testsRank := has("[", "[[", "((", "test", "case") && rankVariable().MatchString(strings.Join(command, " "))
	opens := has("if", "case")
	switch b.afterCheck = testsRank && !opens; {
	case opens && (testsRank || b.depth > 0):
		b.depth++
	case has("fi", "esac") && b.depth > 0:
		b.depth--
	}
	return isForSome
}

var rankVariable = lazy.Regexp(`_(PROCID|LOCALID|NODEID|RANK)\b`)

// withOwnDirectory spells out the usual ways in which a script finds its own directory. args starts with its path.
func withOwnDirectory(text string, args []string) string {
	return substitution().ReplaceAllStringFunc(text, func(found string) string {
		has := func(texts ...string) bool { return holdsAny([]byte(found), texts...) }
		if len(args) > 0 && has("dirname", "%/*") && has("$0", "${0", "BASH_SOURCE") {
			return filepath.Dir(args[0])
		}
		return found
	})
}

// substitution matches ${...}, backquotes, and $(...) with up to two more levels of parentheses.
var substitution = lazy.Regexp(`\$\{[^}\n]*\}|\x60[^\x60\n]*\x60|\$\(([^()\n]|\(([^()\n]|\([^()\n]*\))*\))*\)`)

// expand returns the words that a shell would run for a command, and carries out the command's assignments.
func (s *survey) expand(command, args []string, at *place) (words []string) {
	value := func(name string) string {
		switch number, err := strconv.Atoi(name); {
		case !s.step():
			return ""
		case err == nil && 0 <= number && number < len(args):
			return args[number]
		case (name == "@" || name == "*") && len(args) > 0:
			return strings.Join(args[1:], " ")
		}
		return environ.Get(at.env, name)
	}
	for _, word := range command {
		expanded := os.Expand(word, value)
		expanded = expanded[:min(len(expanded), mostScript)]
		if isAssignment(word) && s.step() {
			at.env = environ.Set(at.env, expanded)
			s.isOpaque = s.isOpaque || strings.Contains(word, "$(") || strings.Contains(word, "`")
		} else if len(words) > 0 || !slices.Contains(leadingWords, word) {
			// A variable that names the program may have another value on the nodes, or in another branch.
			mayBeProgram := len(words) == 0 || wrapper.IsTool(words[0], nil)
			s.isOpaque = s.isOpaque || mayBeProgram && word != "$$" && strings.ContainsAny(word, "$`")
			words = append(words, strings.Fields(expanded)...)
		}
	}
	return words
}

// commandsOf cuts a shell script into commands, and those into words. The end of a case's branch becomes an "else".
func commandsOf(text string) (commands [][]string) {
	text = comments().ReplaceAllString(text, "")
	cut := strings.NewReplacer("\\\n", " ", `"`, "", "'", "", ">&", ">", "&>", ">",
		";;", "\nelse\n", ";", "\n", "&", "\n", "|", "\n")
	for line := range strings.Lines(cut.Replace(text)) {
		if words := strings.Fields(line); len(words) > 0 {
			commands = append(commands, words)
		}
	}
	return commands
}

var comments = lazy.Regexp(`(?m)(^|[ \t])#.*`)

// leadingWords may stand before a command in a shell script.
var leadingWords = []string{
	"exec", "eval", "export", "time", "if", "elif", "then", "else", "while", "until", "do", "!", "{", "(",
}

// python looks for mpi4py if a program's text names it. The text of the modules that it imports is not read.
func (s *survey) python(path, text string, at place) {
	if !strings.Contains(text, "mpi4py") {
		return
	}
	s.spawns = s.spawns || holdsAny([]byte(text), ".Spawn", "MPIPoolExecutor")
	target, _ := filepath.EvalSymlinks(path) // a virtual environment's python is a link to the one that it was made by
	version := "python3*"
	if strings.HasPrefix(filepath.Base(target), "python3.") {
		version = filepath.Base(target)
	}
	prefixes := []string{filepath.Join(path, "../.."), filepath.Join(target, "../..")}
	if _, err := os.Stat(filepath.Join(prefixes[0], "pyvenv.cfg")); err != nil {
		prefixes = slices.Insert(prefixes, 0, environ.Get(at.env, "HOME")+"/.local", prefixes[1]+"/local")
	}
	dirs := lists.Map(filepath.SplitList(environ.Get(at.env, "PYTHONPATH")), at.resolve)
	for _, prefix := range prefixes {
		dirs = append(dirs, prefix+"/lib/"+version+"/*-packages", prefix+"/lib64/"+version+"/site-packages",
			prefix+"/lib/python3/dist-packages")
	}
	for _, dir := range dirs {
		if modules, _ := filepath.Glob(dir + "/mpi4py/MPI.*so"); modules != nil {
			s.mpi4py(modules, at)
			return
		}
	}
}

// mpi4py notes the library of mpi4py's compiled module. Its wheels have a module for each kind of library, and load the
// one whose library is installed.
func (s *survey) mpi4py(modules []string, at place) {
	var usable []Library
	for _, path := range modules {
		trial := survey{isQuick: s.isQuick, stepsLeft: s.stepsLeft}
		if module := loader.Open(path); module != nil {
			if library := trial.linkedTo(module, at); trial.doubt == "" {
				usable = append(usable, library)
			}
		}
	}
	if len(lists.Unique(usable)) == 1 {
		s.note(usable[0])
	}
}
