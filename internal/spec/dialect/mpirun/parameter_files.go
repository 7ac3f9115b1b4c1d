package mpirun

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	opt "gorun/internal/spec/options"
	"gorun/internal/sys/lookpath"
	"gorun/internal/sys/userfile"
)

// A fileEntry is a parameter that a file sets or, if variable is set, a variable that it exports.
type fileEntry struct {
	name, value string
	variable    bool
}

// parameterFiles returns the files in which Open MPI would look for parameters, weakest first.
// listed is the value of mca_base_param_files, and etc the installation's directory of settings, if any.
func parameterFiles(listed, etc string, getenv func(string) string) (paths []string) {
	if listed == "none" {
		return nil
	}
	var own []string
	if etc != "" {
		paths = append(paths, filepath.Join(etc, "prte-mca-params.conf"))
		own = append(own, filepath.Join(etc, "openmpi-mca-params.conf"))
	}
	if home := getenv("HOME"); home != "" {
		own = append(own, filepath.Join(home, ".prte/mca-params.conf"), filepath.Join(home, ".openmpi/mca-params.conf"))
	}
	if listed != "" {
		own = strings.FieldsFunc(listed, func(r rune) bool { return r == ',' || r == ':' })
		slices.Reverse(own)
	}
	return append(paths, own...)
}

// settingsDir returns the directory of settings of the Open MPI in use, or nothing.
func settingsDir(prefix string, getenv func(string) string) string {
	if dir := getenv("OPAL_SYSCONFDIR"); dir != "" {
		return dir
	}
	if prefix == "" {
		prefix = getenv("OPAL_PREFIX")
	}
	if prefix == "" {
		prefix = prefixOnPath(getenv("PATH"))
	}
	switch prefix {
	case "":
		return ""
	case "/usr":
		return "/etc/openmpi"
	}
	return filepath.Join(prefix, "etc")
}

// prefixOnPath returns where the first Open MPI in a search path is installed, or "". It runs nothing.
func prefixOnPath(path string) string {
	if info := lookpath.OpenMPI(path); info != "" {
		return filepath.Dir(filepath.Dir(info))
	}
	return ""
}

// readParameterFile reads lines of KEY = VALUE, and lines of --mca KEY VALUE and -x NAME=VALUE.
func readParameterFile(path string) ([]fileEntry, error) {
	return userfile.Parse(path, opt.MaxFileBytes, parseParameters)
}

// parseParameters returns what it could read, even beside an error.
func parseParameters(path, text string) (entries []fileEntry, firstErr error) {
	number := 0
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		found, ok := parseParameterLine(line)
		entries = append(entries, found...)
		if !ok && firstErr == nil {
			firstErr = fmt.Errorf("%s:%d: the line is not KEY = VALUE, --mca KEY VALUE or -x NAME=VALUE", path, number)
		}
	}
	return entries, firstErr
}

func parseParameterLine(line string) (entries []fileEntry, ok bool) {
	if line[0] != '-' {
		name, value, hasValue := strings.Cut(line, "=")
		value, _, _ = strings.Cut(value, " #")
		entry := fileEntry{name: strings.TrimSpace(name), value: strings.Trim(value, " \t\"'")}
		return []fileEntry{entry}, hasValue && entry.name != ""
	}
	words, err := shellquote.Split(line)
	for err == nil && len(words) > 0 && !strings.HasPrefix(words[0], "#") {
		switch flag := strings.TrimLeft(words[0], "-"); {
		case flag == "mca" && len(words) > 2:
			entries, words = append(entries, fileEntry{name: words[1], value: words[2]}), words[3:]
		case flag == "x" && len(words) > 1:
			entries, words = append(entries, fileEntry{value: words[1], variable: true}), words[2:]
		default:
			return entries, false
		}
	}
	return entries, err == nil
}
