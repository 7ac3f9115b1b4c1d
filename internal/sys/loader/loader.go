// Package loader finds the shared libraries that the dynamic loader would give a program, without running anything.
package loader

import (
	"bufio"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// mostBytes bounds what is read of one section, and mostEntries the libraries and run paths of one file.
const mostBytes, mostEntries = 32 << 20, 1024

// An Object is an executable or a shared library.
type Object struct {
	Path string
	Info fs.FileInfo
	// Loader is the path of the dynamic loader that starts the file, or "" if the file is linked statically.
	Loader string
	// Needed names the libraries that the file itself is linked to.
	Needed []string
	// The loader searches rpath before LD_LIBRARY_PATH, and for the libraries' own needs too. It searches runpath
	// after LD_LIBRARY_PATH. A file that has both uses runpath alone.
	rpath, runpath []string
	machine        elf.Machine
}

func openELF(path string) (*elf.File, fs.FileInfo) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() { // opening a FIFO would block
		return nil, nil
	}
	file, _ := elf.Open(path) // nil for any other kind of file
	return file, info
}

// IsELF reports whether a file is a compiled program or library, and not a script.
func IsELF(path string) bool {
	file, _ := openELF(path)
	return file != nil && file.Close() == nil
}

// Open reads what a file tells the loader. It returns nil if the file is not ELF.
func Open(path string) *Object {
	file, info := openELF(path)
	if file == nil {
		return nil
	}
	defer file.Close()
	o := &Object{
		Path: path, Info: info, Loader: loaderOf(file), Needed: dynamicStrings(file, elf.DT_NEEDED),
		machine: file.Machine,
	}
	if o.runpath = o.directories(dynamicStrings(file, elf.DT_RUNPATH)); o.runpath == nil {
		o.rpath = o.directories(dynamicStrings(file, elf.DT_RPATH))
	}
	return o
}

func loaderOf(file *elf.File) string {
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			name, _ := io.ReadAll(io.LimitReader(segment.Open(), 4096)) // a damaged file fails at exec
			return string(bytes.TrimRight(name, "\x00"))
		}
	}
	return ""
}

// dynamicStrings is elf.File.DynString without reading the whole table of strings, which can take megabytes.
func dynamicStrings(file *elf.File, tag elf.DynTag) (values []string) {
	table := file.Section(".dynstr")
	if table == nil || table.ReaderAt == nil {
		return nil
	}
	offsets, _ := file.DynValue(tag) // a damaged file fails at exec
	for _, offset := range offsets[:min(len(offsets), mostEntries)] {
		if value, err := bufio.NewReader(io.NewSectionReader(table, int64(offset), 1<<20)).ReadString(0); err == nil {
			values = append(values, value[:len(value)-1])
		}
	}
	return values
}

func (o *Object) directories(lists []string) []string {
	list := strings.Join(lists, ":")
	if strings.Contains(list, "ORIGIN") {
		resolved, _ := filepath.EvalSymlinks(o.Path)
		list = strings.NewReplacer("$ORIGIN", filepath.Dir(resolved), "${ORIGIN}", filepath.Dir(resolved)).Replace(list)
	}
	if list == "" {
		return nil
	}
	return filepath.SplitList(list)
}

// RunPath returns the directories in which the file has its libraries searched for.
func (o *Object) RunPath() []string { return slices.Concat(o.rpath, o.runpath) }

// Section returns the first 32 MiB of a section, or nil if the file has none of that name.
func (o *Object) Section(name string) []byte {
	file, _ := openELF(o.Path)
	if file == nil {
		return nil
	}
	defer file.Close()
	section := file.Section(name)
	if section == nil {
		return nil
	}
	content := make([]byte, min(section.Size, mostBytes))
	n, _ := io.ReadFull(section.Open(), content) // a damaged file fails at exec
	return content[:n]
}

// A Search describes the process into which a file would be loaded.
type Search struct {
	// LibraryPath is the value of LD_LIBRARY_PATH, and Dir the working directory.
	LibraryPath, Dir string
	// Skip names the libraries to pass over, along with whatever is needed only through them.
	Skip func(name string) bool
}

// Libraries yields the name and the file of each library that an object needs, directly or not, in the loader's order.
// The file is nil if this host has none.
func (s Search) Libraries(root *Object) iter.Seq2[string, *Object] {
	return func(yield func(string, *Object) bool) {
		seen := map[string]bool{}
		for queue := []*Object{root}; len(queue) > 0; queue = queue[1:] {
			for _, name := range queue[0].Needed {
				if seen[name] || s.Skip(filepath.Base(name)) {
					continue
				}
				seen[name] = true
				library := s.find(name, queue[0])
				if library != nil {
					library.rpath = slices.Concat(library.rpath, queue[0].rpath)
					queue = append(queue, library)
				}
				if !yield(filepath.Base(name), library) {
					return
				}
			}
		}
	}
}

func (s Search) find(name string, user *Object) *Object {
	first := func(paths ...string) *Object {
		for _, path := range paths {
			if !filepath.IsAbs(path) {
				path = filepath.Join(s.Dir, path)
			}
			if library := Open(path); library != nil && library.machine == user.machine {
				return library
			}
		}
		return nil
	}
	if strings.Contains(name, "/") {
		return first(name)
	}
	dirs := slices.Concat(filepath.SplitList(s.LibraryPath), user.runpath)
	if user.runpath == nil {
		dirs = slices.Concat(user.rpath, dirs)
	}
	for _, dir := range dirs {
		if library := first(filepath.Join(dir, name)); library != nil {
			return library
		}
	}
	return first(append(cachedPaths(systemCache(), name), "/usr/lib64/"+name, "/usr/lib/"+name)...)
}

var systemCache = sync.OnceValue(func() []byte {
	cache, _ := os.ReadFile("/etc/ld.so.cache") // the loader does without it too
	return cache
})

// cachedPaths returns the paths that ldconfig has recorded for a name. The cache has a header of 48 bytes, with the
// number of entries at 20, and then entries of 24 bytes, with the offsets of a name at 4 and of its path at 8. Before
// glibc 2.32, a table in an older format comes first.
func cachedPaths(cache []byte, name string) (paths []string) {
	start := bytes.Index(cache, []byte("glibc-ld.so.cache1.1"))
	if start < 0 || len(cache) < start+48 {
		return nil
	}
	cache = cache[start:]
	number := func(at int) int { return int(binary.NativeEndian.Uint32(cache[at:])) }
	text := func(at int) []byte {
		text, _, _ := bytes.Cut(cache[min(number(at), len(cache)):], []byte{0})
		return text
	}
	for i := range min(number(20), (len(cache)-48)/24) {
		if entry := 48 + 24*i; string(text(entry+4)) == name {
			paths = append(paths, string(text(entry+8)))
		}
	}
	return paths
}
