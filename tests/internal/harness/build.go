// Package harness builds gorun and C programs for end-to-end tests, and runs them as a user would.
//
//	hello := harness.Compile(t, "mpicc.openmpi", "examples/hello.c", "-fopenmp")
//	result := harness.Gorun(t, "-np", "2", hello).Env("OMP_NUM_THREADS=1").Run().WantStatus(0)
package harness

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"gorun/internal/rank/preload"
	"gorun/internal/testutil/testenv"
)

const (
	// BinaryVariable names a gorun to test instead of one built from this checkout.
	BinaryVariable = "GORUN_TEST_BINARY"
	// BuildsVariable names a directory of built programs that several test processes share. Nothing in it is built
	// twice, so it must not outlive one run of the tests. tests/tools/share-builds makes it for the suites of a run,
	// and Main passes it on to child test processes.
	BuildsVariable = "GORUN_TEST_BUILDS"
)

// builds is the directory of built programs. Main reads the variable before the tests start, because "go test"
// keeps a cached result only while every variable that the tests have read keeps its value.
var builds string

// Main runs a package's tests. Unless BuildsVariable is set, the package builds its programs in a directory of its
// own, which Main removes. Call it from TestMain.
func Main(m *testing.M) {
	if builds = os.Getenv(BuildsVariable); builds == "" {
		var err error
		builds, err = os.MkdirTemp("", "gorun-builds-")
		must(err)
		defer func() { must(os.RemoveAll(builds)) }()
		must(os.Chmod(builds, 0o755)) // some tests run the programs as another user
		must(os.Setenv(BuildsVariable, builds))
	}
	m.Run()
}

// Path returns the absolute form of a path that is relative to the root of the repository.
func Path(relative string) string {
	_, thisFile, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(thisFile), "../../..", relative)
}

// Binary returns the path of gorun, built once beside its library, with the race detector if the tests have it.
func Binary(t testing.TB) string {
	t.Helper()
	if prebuilt := os.Getenv(BinaryVariable); prebuilt != "" {
		return prebuilt
	}
	build(t, preload.FileName, func(output string) *exec.Cmd { return exec.Command("scripts/build-library", output) })
	return build(t, "gorun", func(output string) *exec.Cmd {
		args := []string{"build", "-buildvcs=false", "-o", output}
		if RaceEnabled() {
			args = append(args, "-race")
		}
		return exec.Command("go", append(args, "./cmd/gorun")...)
	})
}

// Compile returns the path of a C program, built once per compiler and flags, with warnings as errors.
// The source is relative to the root of the repository. A missing compiler ends the test as testenv.Need does.
func Compile(t testing.TB, compiler, source string, flags ...string) string {
	t.Helper()
	testenv.Need(t, compiler)
	args := append([]string{"-O1", "-Wall", "-Wextra", "-Werror", source}, flags...)
	recipe := sha256.Sum256(fmt.Appendf(nil, "%q %q", compiler, args))
	name := filepath.Join(fmt.Sprintf("%x", recipe[:6]), strings.TrimSuffix(filepath.Base(source), ".c"))
	return build(t, name, func(output string) *exec.Cmd {
		return exec.Command(compiler, append(args, "-o", output)...)
	})
}

// build runs a recipe, unless a test process that shares the directory of builds has done so already.
func build(t testing.TB, name string, recipe func(output string) *exec.Cmd) string {
	t.Helper()
	if builds == "" {
		t.Fatal("TestMain must call harness.Main")
	}
	visitSources()
	output := filepath.Join(builds, name)
	// The output itself says nothing, since it exists before its compiler has finished writing it.
	marker := filepath.Join(builds, "markers", name)
	isBuilt := func() bool {
		_, err := os.Stat(marker + ".built")
		return err == nil
	}
	if isBuilt() {
		return output
	}
	defer lock(marker + ".lock")()
	if isBuilt() {
		return output
	}
	must(os.MkdirAll(filepath.Dir(output), 0o755))
	cmd := recipe(output)
	cmd.Dir = Path(".")
	if log, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, log)
	}
	must(os.WriteFile(marker+".built", nil, 0o644))
	return output
}

// lock waits until no other goroutine or process holds the lock of a file, and takes it.
func lock(path string) (unlock func()) {
	must(os.MkdirAll(filepath.Dir(path), 0o755))
	file, err := os.Create(path)
	must(err)
	must(unix.Flock(int(file.Fd()), unix.LOCK_EX))
	return func() { must(file.Close()) }
}

// visitSources opens every source directory, because "go test" discards a cached result only when
// something that the test process itself opened has changed.
var visitSources = sync.OnceFunc(func() {
	must(filepath.WalkDir(Path("."), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains([]string{".git", "bin", "build"}, entry.Name()) {
			return filepath.SkipDir
		}
		return err
	}))
})

// RaceEnabled reports whether the tests, and so gorun, have the race detector.
func RaceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
