package direct

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gorun/internal/lists"
	"gorun/internal/rank/program"
	"gorun/internal/spec/dialect/srun"
	"gorun/internal/spec/options"
	"gorun/internal/sys/userfile"
)

// withPrefix returns a copy of a file of --multi-prog in which some words stand before each command. All else is left
// for Slurm to read.
func withPrefix(text string, prefix []string) string {
	special := regexp.MustCompile(`[\s'\\%]`)
	words := lists.Map(prefix, func(word string) string { return special.ReplaceAllString(word, `\$0`) })
	ranks := regexp.MustCompile(`^\s*[^#\s]\S*[ \t]`)
	lines, continued := slices.Collect(strings.Lines(text)), false
	for i, line := range lines {
		if start := ranks.FindString(line); start != "" && !continued {
			lines[i] = start + strings.Join(words, " ") + " " + line[len(start):]
		}
		continued = strings.HasSuffix(line, "\\\n")
	}
	return strings.Join(lines, "")
}

// readMultiProg returns the text of a file of --multi-prog, and its commands as far as gorun can read them.
func readMultiProg(path string) (text string, roles []program.Role, err error) {
	text, err = userfile.Text(path, options.MaxFileBytes)
	if err != nil {
		return "", nil, fmt.Errorf("--multi-prog: %w", err)
	}
	roles, _ = srun.ParseRoles(path, text) // srun says what is wrong with it
	return text, roles, nil
}

// unnamedFile returns a path at which the launcher can read a text. No file is left behind, however the launcher ends.
func unnamedFile(text string) (path string, err error) {
	fd, err := unix.MemfdCreate("gorun", 0)
	if err != nil {
		return "", fmt.Errorf("cannot make a file in memory: %w", err)
	}
	path = fmt.Sprint("/proc/self/fd/", fd)
	return path, os.WriteFile(path, []byte(text), 0)
}
