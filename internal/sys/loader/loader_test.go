package loader

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
)

// The judge is the dynamic loader itself, through ldd.
func TestLibrariesAreThoseThatTheLoaderTakes(t *testing.T) {
	testenv.Need(t, "gcc")
	dir := t.TempDir()
	build := exec.Command("sh", "-ec", `mkdir a b; echo 'int main() {}' >m.c
		cc="gcc m.c -Wl,--no-as-needed,-rpath-link,a -La"
		$cc -shared -o a/libinner.so; $cc -shared -o a/libouter.so -linner -lm; cp a/* b
		$cc -o rpath -louter '-Wl,--disable-new-dtags,-rpath,$ORIGIN/a'
		$cc -o runpath -louter '-Wl,--enable-new-dtags,-rpath,${ORIGIN}/a'
		$cc -o bare -louter; ln -s ../rpath b/link`)
	build.Dir = dir
	if said, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
	for _, name := range []string{"rpath", "runpath", "bare", "b/link"} {
		for _, libraryPath := range []string{"", "nowhere:b"} {
			path := filepath.Join(dir, name)
			target, _ := filepath.EvalSymlinks(path) // the kernel resolves the link before the loader starts
			ldd := exec.Command(testenv.Need(t, "ldd"), target)
			ldd.Dir, ldd.Env = dir, append(os.Environ(), "LD_LIBRARY_PATH="+libraryPath)
			said, err := ldd.Output()
			if err != nil {
				t.Fatal(err)
			}
			var want, got []string
			for _, match := range regexp.MustCompile(`(lib\S+) => (\S+)`).FindAllStringSubmatch(string(said), -1) {
				want = append(want, match[1]+" "+strings.TrimPrefix(match[2], dir+"/"))
			}
			isLoader := func(name string) bool { return strings.HasPrefix(name, "ld") }
			for name, library := range (Search{libraryPath, dir, isLoader}).Libraries(Open(path)) {
				if library == nil {
					library = &Object{Path: "not"} // ldd says "not found"
				}
				got = append(got, name+" "+strings.TrimPrefix(library.Path, dir+"/"))
			}
			slices.Sort(want)
			if slices.Sort(got); len(want) == 0 || !slices.Equal(got, want) {
				t.Errorf("%s with LD_LIBRARY_PATH=%s:\n got %q\nwant %q", name, libraryPath, got, want)
			}
		}
	}
}

func TestADamagedCacheGivesNoWrongPath(t *testing.T) {
	cache := systemCache()
	whole := cachedPaths(cache, "libc.so.6")
	if len(whole) == 0 {
		t.Fatal("the system's cache has no libc.so.6")
	}
	for size := 0; size < len(cache); size += 1 + size/8 {
		for _, path := range cachedPaths(cache[:size], "libc.so.6") {
			if !slices.ContainsFunc(whole, func(w string) bool { return strings.HasPrefix(w, path) }) {
				t.Errorf("the first %d bytes give %q", size, path)
			}
		}
	}
}
