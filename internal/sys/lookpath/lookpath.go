// Package lookpath finds the programs that gorun stands in for, whose names may also be links to gorun.
package lookpath

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// PastGorun returns the program that a name would have started if gorun did not have that name too: the file that a
// path names, or else the first of that name in a search path. It passes over gorun and the files to skip, and returns
// "" if no program is left.
func PastGorun(name, searchPath string, skip ...string) string {
	var candidates []string
	if strings.Contains(name, "/") {
		if _, err := exec.LookPath(name); err != nil {
			return "" // another installation's program is no substitute
		}
		candidates = []string{name}
	}
	for _, dir := range filepath.SplitList(searchPath) {
		candidates = append(candidates, filepath.Join(dir, filepath.Base(name)))
	}
	for _, candidate := range candidates {
		path, err := filepath.Abs(candidate)
		if err == nil {
			_, err = exec.LookPath(path)
		}
		if err == nil && !slices.Contains(skip, path) && !isGorun(path) {
			return path
		}
	}
	return ""
}

// isGorun recognises this very program, and the links to any other installation of gorun.
func isGorun(path string) bool {
	target, _ := filepath.EvalSymlinks(path) // a file that has just gone is no gorun
	file, errFile := os.Stat(path)
	self, errSelf := os.Stat("/proc/self/exe")
	return filepath.Base(target) == "gorun" || errFile == nil && errSelf == nil && os.SameFile(file, self)
}
