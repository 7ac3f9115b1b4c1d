package tuning

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gorun/internal/rank/program"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/userfile"
)

// ucxWithoutHooks keeps UCX from patching mmap and seven other functions of libc, after each of which it waits for up
// to 50 ms. The hooks only tell its caches when registered memory or a GPU's memory goes away, and no transport on a
// plain node has either.
const ucxWithoutHooks = "UCX_MEM_EVENTS=no"

// aboutHooks start the settings that configure the hooks, or insist on a cache that needs them.
var aboutHooks = []string{"UCX_MEM_", "UCX_RCACHE_ENABLE", "UCX_MEMTYPE_CACHE"}

// mostConfigBytes bounds a ucx.conf. A larger one leaves UCX as it is.
const mostConfigBytes = 1 << 20

// isUCXSteered reports whether the user or the site has a say in UCX's hooks. A variable would overrule their files.
func (t *Tuner) isUCXSteered(p program.Program) bool {
	return slices.ContainsFunc(p.Env, isAboutHooks) || slices.ContainsFunc(t.ucxConfigDirs(p), func(dir string) bool {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(p.Dir, dir)
		}
		path := filepath.Join(dir, "ucx.conf")
		if _, known := t.steers[path]; !known {
			t.steers[path] = steersHooks(path)
		}
		return t.steers[path]
	})
}

func isAboutHooks(setting string) bool {
	return environ.StartsWith(strings.TrimSpace(setting), aboutHooks...)
}

// ucxConfigDirs returns where UCX looks for ucx.conf. One place is beside its own library.
func (t *Tuner) ucxConfigDirs(p program.Program) []string {
	dirs := []string{"/etc/ucx", environ.Get(p.Env, "HOME"), environ.Get(p.Env, "UCX_CONFIG_DIR"), "."}
	libraryDirs := filepath.SplitList(environ.Get(p.Env, "LD_LIBRARY_PATH"))
	for _, file := range program.Executables(t.finder, p) {
		libraryDirs = append(libraryDirs, file.ELF.RunPath()...)
	}
	for _, dir := range libraryDirs {
		dirs = append(dirs, filepath.Join(dir, "../etc/ucx"))
	}
	return dirs
}

func steersHooks(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // opening a FIFO would block
		return false
	}
	text, err := userfile.Text(path, mostConfigBytes)
	return err != nil || slices.ContainsFunc(strings.Split(text, "\n"), isAboutHooks)
}
